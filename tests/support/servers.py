"""Loopback stand-ins for the Hub and for a chat endpoint."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlparse

from huggingface_hub import constants


@contextmanager
def serve(respond, token=None):
    """`respond(path, body)` returns a status, a body (bytes, or anything for JSON) and headers."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            allowed = token is None or self.headers.get("Authorization") == f"Bearer {token}"
            status, body, headers = respond(urlparse(self.path).path, request) if allowed else (401, {}, {})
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


class Hub:
    """`commits` has each repository's commits, as dictionaries of files. `created` has the requests to make one."""

    def __init__(self):
        self.commits, self.created, self.hardware, self.free_hardware = {}, [], None, None
        self.private = {}

    def __call__(self, path, body):
        if path == "/api/validate-yaml":
            return 200, {}, {}
        if path == "/api/repos/create":
            self.created.append(request := json.loads(body))
            if self.free_hardware and request.get("hardware") not in self.free_hardware:
                return 402, {"error": "Subscribe to PRO"}, {}
            self.hardware = self.hardware or request.get("hardware")
            name = f"{request['organization']}/{request['name']}"
            self.commits.setdefault(name, {})
            self.private.setdefault(name, request.get("visibility") == "private")
            return 200, {"url": f"{constants.ENDPOINT}/{'spaces/' * (request.get('type') == 'space')}{name}"}, {}
        if path.endswith(("/runtime", "/hardware")):
            self.hardware = json.loads(body)["flavor"] if body else self.hardware
            return 200, {"stage": "BUILDING", "hardware": {"current": None, "requested": self.hardware}}, {}
        route = re.fullmatch(r"(?:/api/\w+)?/([^/]+/[^/]+)(?:/(\w+)/(\w+)(?:/(.*))?)?", path)
        repository, verb, revision, name = route.groups() if route else [None] * 4
        if repository not in self.commits:
            return 404, {"error": "not found"}, {"X-Error-Code": "RepoNotFound"}
        commits = self.commits[repository]
        commit = revision if revision in commits else next(reversed(commits), None)
        files = commits.get(commit, {})
        etags = {name: hashlib.sha1(data).hexdigest() for name, data in files.items()}
        if verb == "preupload":
            modes = [each | {"uploadMode": "regular", "shouldIgnore": False} for each in json.loads(body)["files"]]
            return 200, {"files": modes}, {}
        if verb == "commit":
            added = [line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file"]
            commit = f"{len(commits) + 1:040x}"
            commits[commit] = files | {each["path"]: base64.b64decode(each["content"]) for each in added}
            return 200, {"commitOid": commit, "commitUrl": f"{constants.ENDPOINT}/{repository}/commit/{commit}"}, {}
        if verb == "tree":
            return 200, [{"type": "file", "path": n, "size": len(files[n]), "oid": etags[n]} for n in files], {}
        if verb == "resolve":
            return 200, files[name], {"ETag": f'"{etags[name]}"', "X-Repo-Commit": commit}
        about = {"id": repository, "sha": commit, "private": self.private[repository]}
        return 200, about | {"siblings": [{"rfilename": name} for name in files]}, {}


def chat_model(reply, asked=None):
    """`reply(prompt)` gives the answer, or an HTTP status to fail with. Prompts are added to `asked`."""

    def respond(path, body):
        if path.endswith("/models"):
            return 404, {}, {}
        prompt = json.loads(body)["messages"][-1]["content"]
        if asked is not None:
            asked.append(prompt)
        answer = reply(prompt)
        if isinstance(answer, int):
            return answer, {"error": {"message": "no"}}, {"retry-after-ms": 1}
        return 200, {"choices": [{"index": 0, "message": {"role": "assistant", "content": answer}}]}, {}

    return respond
