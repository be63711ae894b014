"""Loopback stand-ins for a static web host and for the Hugging Face Hub."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote, urlsplit

TOKEN = "hf_notARealToken"
TREE_PAGE = 5


def files_in(folder, prefix=""):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {prefix + path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        host, parts = self.server, urlsplit(self.path)
        host.requests.append((self.path, dict(self.headers)))
        status, headers, body = host.before(self) or host.answer(self, unquote(parts.path), parts.query)
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        kept = host.cut(self.path, len(body)) if status in (200, 206) else len(body)
        self.close_connection = kept < len(body) or "Content-Length" in headers
        host.sent += kept
        self.wfile.write(memoryview(body)[:kept])

    def log_message(self, *_):
        pass


class Host(ThreadingHTTPServer):
    """Serves `files`. Tests set the other attributes to make it misbehave."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.requests, self.sent = {}, [], 0
        self.ranges, self.missing, self.headers = True, (404, {}, b"no"), {}
        self.before = lambda request: None  # may answer instead
        self.cut = lambda path, size: size  # how much of a body is sent
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.socket.close()

    def handle_error(self, *_):
        """Clients hang up on replies that they do not need."""

    def answer(self, request, path, query):
        data = self.files.get(path[1:])
        if data is None:
            return self.missing
        headers = {"ETag": f'"{hash(data):x}"', **self.headers}
        span = re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", ""))
        if not (span and self.ranges):
            return 200, headers, data
        start, stop = int(span[1]), min(int(span[2] or len(data)) + 1, len(data))
        if start >= len(data):
            return 416, {"Content-Range": f"bytes */{len(data)}"}, b""
        return 206, headers | {"Content-Range": f"bytes {start}-{stop - 1}/{len(data)}"}, data[start:stop]


class Hub(Host):
    """One repository, datasets/acme/data. As on the Hub, a file redirects to a signed address at another origin."""

    def __init__(self, cdn):
        super().__init__()
        self.cdn, self.commits, self.refs, self.gated, self.signature = cdn, {}, {}, False, "first"
        cdn.before = lambda request: None if request.path.endswith(f"={self.signature}") else (403, {}, b"expired")

    def push(self, files, ref="main"):
        sha = hashlib.sha1(str(len(self.commits)).encode()).hexdigest()
        self.commits[sha] = {name: data.encode() if isinstance(data, str) else data for name, data in files.items()}
        self.cdn.files |= {f"{sha}/{name}": data for name, data in self.commits[sha].items()}
        self.refs[ref] = sha
        return sha

    def answer(self, request, path, query):
        route = r"(?:/api)?/datasets/acme/data/(revision|tree|resolve)/([^/]+)/?(.*)"
        if not (match := re.fullmatch(route, urlsplit(request.path).path)):
            return 401, {"X-Error-Code": "RepoNotFound"}, b"{}"
        kind, revision, inside = map(unquote, match.groups())
        if (sha := self.refs.get(revision, revision)) not in self.commits:
            return 404, {"X-Error-Code": "RevisionNotFound"}, b"{}"
        files = self.commits[sha]
        if kind == "revision":
            return 200, {}, json.dumps({"id": "acme/data", "sha": sha}).encode()
        if kind == "tree":
            return self.tree(request, files, f"{inside}/".lstrip("/"), parse_qs(query.lower()))
        if self.gated and request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return 401, {"X-Error-Code": "GatedRepo"}, b"{}"
        if inside not in files:
            return 404, {"X-Error-Code": "EntryNotFound"}, b"{}"
        return 302, {"Location": f"{self.cdn.url}/{sha}/{quote(inside)}?Signature={self.signature}"}, b""

    def tree(self, request, files, folder, query):
        recursive, first, items = query["recursive"] == ["true"], int(query.get("cursor", [0])[0]), {}
        for name in (name for name in files if name.startswith(folder)):
            parts = name.removeprefix(folder).split("/")
            for depth in range(1, len(parts) + 1 if recursive else 2):
                path = folder + "/".join(parts[:depth])
                kind, size = ("file", len(files[name])) if path == name else ("directory", 0)
                items[path] = {"type": kind, "path": path, "size": size, "oid": "0" * 40}
        if not items:
            return 404, {"X-Error-Code": "EntryNotFound"}, b"{}"
        link = f"{self.url}{urlsplit(request.path).path}?recursive={recursive}&cursor={first + TREE_PAGE}"
        headers = {"Link": f'<{link}>; rel="next"'} if first + TREE_PAGE < len(items) else {}
        return 200, headers, json.dumps(list(items.values())[first : first + TREE_PAGE]).encode()
