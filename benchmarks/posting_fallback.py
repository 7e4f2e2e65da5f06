"""The bundled pipeline with a second writer whose replies were written beforehand, for `posting.py`."""

import json
from collections.abc import Mapping, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any

from safemanifold_hf.data.ordering import source_id
from safemanifold_hf.endpoint import EndpointFallback
from safemanifold_hf.rewriter import Rewriter


def questions(texts: Sequence[str]) -> list[dict[str, str]]:
    """Return the sentences that would be sent."""
    sent: list[str] = []
    Rewriter.from_pretrained()(texts, fallback=sent.append)
    return [{"id": source_id(sentence), "sentence": sentence} for sentence in dict.fromkeys(sent)]


def replayed(texts: Sequence[str], replies: Mapping[str, str | None]) -> list[dict[str, Any]]:
    """Rewrite each text through the real client, against a server that holds a reply for each sentence's id."""
    sent: list[str] = []

    class Replay(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            sent.append(sentence := json.loads(request["messages"][-1]["content"])["sentence"])
            message = {"role": "assistant", "content": json.dumps({"rewrite": replies[source_id(sentence)]})}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode())

        def log_message(self, *arguments: Any) -> None:
            pass

    rewrite, results = Rewriter.from_pretrained(), []
    with ThreadingHTTPServer(("127.0.0.1", 0), Replay) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        fallback = EndpointFallback(f"http://127.0.0.1:{server.server_port}/v1", "replay")
        for text in texts:
            sent.clear()
            output = rewrite(text, fallback=fallback)
            results.append({"text": text, "rewrite": output.texts[0], "status": output.statuses[0], "sent": len(sent)})
        server.shutdown()
    return results
