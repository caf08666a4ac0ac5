"""A stand-in for the Hub on loopback, with the calls that its client makes to push and fetch a dataset.

It takes every file in the commit itself, so the client's Xet and LFS transfers are not exercised.
"""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

TOKEN = "hf_standin0123456789"
_COMMIT = "c" * 40


class StandInHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.private, self.files, self.calls = {}, {}, []

    def create(self, body):
        repo = f"{body.get('organization') or 'me'}/{body['name']}"
        status = 409 if repo in self.files else 200
        self.private.setdefault(repo, body.get("visibility") == "private")
        self.files.setdefault(repo, {".gitattributes": b"*.parquet filter=lfs"})
        return status, {"url": f"{self.url}/datasets/{repo}"}

    def answer(self, path, data):
        if path == "/api/repos/create":
            return self.create(json.loads(data))
        if path == "/api/validate-yaml":
            return 200, {}
        repo, action, rest = re.fullmatch(r"(?:/api)?/datasets/([^/]+/[^/]+)/?([^/]*)/?[^/]*/?(.*)", path).groups()
        files = self.files[repo]
        if action == "resolve":
            return 200, files[rest]
        if action == "tree":
            sizes = [(name, len(data), hashlib.sha1(data).hexdigest()) for name, data in files.items()]
            return 200, [{"type": "file", "path": name, "size": size, "oid": oid} for name, size, oid in sizes]
        if action == "preupload":
            mode = {"uploadMode": "regular", "shouldIgnore": False}
            return 200, {"files": [{"path": file["path"], **mode} for file in json.loads(data)["files"]]}
        if action == "commit":
            for line in map(json.loads, data.splitlines()):
                if line["key"] == "file":
                    files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
                elif line["key"] == "deletedFile":
                    del files[line["value"]["path"]]
            return 200, {"commitUrl": f"{self.url}/datasets/{repo}/commit/{_COMMIT}", "commitOid": _COMMIT}
        siblings = [{"rfilename": name} for name in files]
        return 200, {"id": repo, "sha": _COMMIT, "private": self.private[repo], "siblings": siblings}


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        data, path = self.rfile.read(int(self.headers["Content-Length"] or 0)), unquote(urlsplit(self.path).path)
        self.server.calls.append(path)
        if self.headers["Authorization"] == f"Bearer {TOKEN}":
            status, body = self.server.answer(path, data)
        else:
            status, body = 401, {"error": "Invalid username or password."}
        payload = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(payload)))
        self.send_header("ETag", f'"{hashlib.sha1(payload).hexdigest()}"')
        self.send_header("X-Repo-Commit", _COMMIT)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(payload)

    do_GET = do_HEAD = do_POST = respond

    def log_message(self, *_):
        pass


@contextmanager
def stand_in_hub():
    with StandInHub() as hub:
        threading.Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()
