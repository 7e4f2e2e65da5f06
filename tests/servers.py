"""Loopback stand-ins for the Hub and for a chat endpoint."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlparse

COMMIT = "c0ffee" * 6 + "c0de"


@contextmanager
def serve(respond):
    """`respond(path, body)` returns a status, a body (bytes, or anything for JSON) and headers."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body, headers = respond(urlparse(self.path).path, request)
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(body), "Content-Type": "application/json", **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        do_GET = do_HEAD = do_POST = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def hub_repository(repo_id, folder):
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    etags = {name: hashlib.sha1(data).hexdigest() for name, data in files.items()}

    def respond(path, _body):
        if path.startswith(f"/api/models/{repo_id}/tree/"):
            return 200, [{"type": "file", "path": n, "size": len(files[n]), "oid": etags[n]} for n in files], {}
        if path.startswith(f"/api/models/{repo_id}"):
            return 200, {"id": repo_id, "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}, {}
        if (name := path.removeprefix(f"/{repo_id}/resolve/{COMMIT}/")) in files:
            return 200, files[name], {"ETag": f'"{etags[name]}"', "X-Repo-Commit": COMMIT}
        return 404, {"error": "not found"}, {"X-Error-Code": "RepoNotFound"}

    return respond


def chat_model(reply, asked=None):
    """`reply(prompt)` gives the answer, or an HTTP status to fail with. Prompts are added to `asked`."""

    def respond(_path, body):
        prompt = json.loads(body)["messages"][-1]["content"]
        if asked is not None:
            asked.append(prompt)
        answer = reply(prompt)
        if isinstance(answer, int):
            return answer, {"error": {"message": "no"}}, {"retry-after-ms": 1}
        return 200, {"choices": [{"index": 0, "message": {"role": "assistant", "content": answer}}]}, {}

    return respond
