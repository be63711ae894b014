"""Runs gcp-storage-emulator behind a relay, on the port that is its argument.

obstore speaks GCS's XML API. Of that the emulator has uploads and downloads, with no precondition and no check of a
token. The relay adds those two, and turns listings and deletes into calls of the JSON API. In a bucket with
"careless" in its name, the precondition is left to the emulator.
"""

import json
import sys
import threading
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlsplit
from xml.sax.saxutils import escape

from gcp_storage_emulator.server import create_server

from tests.emulators import TOKEN
from tests.servers import free_port

PAGE = 20  # GCS may end a page anywhere
EMULATOR_PORT = free_port()
writing = threading.Lock()


def emulator(method, path, body=None, headers=None):
    with closing(HTTPConnection("127.0.0.1", EMULATOR_PORT, timeout=60)) as connection:
        connection.request(method, path, body, headers or {})
        reply = connection.getresponse()
        return reply.status, reply.read(), {k: v for k, v in reply.getheaders() if k.lower() == "content-range"}


def error(status, code):
    return status, f"<Error><Code>{code}</Code></Error>".encode(), {}


def upload_nothing(bucket, key):
    """The emulator takes an empty object only through the JSON API."""
    body = b"--x\r\nContent-Type: application/json\r\n\r\n{}\r\n--x\r\nContent-Type: text/plain\r\n\r\n\r\n--x--"
    path = f"/upload/storage/v1/b/{bucket}/o?uploadType=multipart&name={key}"
    return emulator("POST", path, body, {"Content-Type": "multipart/related; boundary=x"})


def listing(bucket, query):
    prefix = query.get("prefix", "")
    items = json.loads(emulator("GET", f"/storage/v1/b/{bucket}/o?prefix={quote(prefix)}")[1])["items"]
    entries = {}
    for item in items:
        folder, slash, _ = item["name"].removeprefix(prefix).partition("/")
        if slash and "delimiter" in query:
            name = f"{prefix}{folder}/"
            entries[name] = f"<CommonPrefixes><Prefix>{escape(name)}</Prefix></CommonPrefixes>"
        else:
            fields = f"<Size>{item['size']}</Size><LastModified>{item['updated']}</LastModified>"
            entries[item["name"]] = f"<Contents><Key>{escape(item['name'])}</Key>{fields}</Contents>"
    names = sorted(name for name in entries if name > query.get("continuation-token", query.get("start-after", "")))
    more = f"<NextContinuationToken>{escape(names[PAGE - 1])}</NextContinuationToken>" if names[PAGE:] else ""
    return 200, f"<ListBucketResult>{''.join(map(entries.get, names[:PAGE]))}{more}</ListBucketResult>".encode(), {}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        status, body, headers = self.outcome(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        self.send_response(status)
        required = {"Content-Length": len(body), "ETag": '"0"', "Last-Modified": self.date_time_string()}
        for name, value in (required | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

    def outcome(self, body):
        if self.path.startswith("/storage/"):
            return emulator(self.command, self.path, body, dict(self.headers))
        url = urlsplit(self.path)
        bucket, _, key = url.path[1:].partition("/")
        bucket, key = unquote(bucket), quote(unquote(key), safe="")
        if self.headers.get("Authorization", f"Bearer {TOKEN}") != f"Bearer {TOKEN}":
            return error(401, "AuthenticationRequired")
        if "Authorization" not in self.headers and self.command not in ("GET", "HEAD"):  # Anyone may read.
            return error(403, "AccessDenied")
        if emulator("GET", f"/storage/v1/b/{bucket}")[0] == 404:
            return error(404, "NoSuchBucket")
        if not key:
            return listing(bucket, dict(parse_qsl(url.query)))
        path, described = f"/{bucket}/{key}", f"/storage/v1/b/{bucket}/o/{key}"
        if self.command == "PUT":
            with writing:
                conditional = self.headers.get("x-goog-if-generation-match") == "0" and "careless" not in bucket
                if conditional and emulator("GET", described)[0] == 200:
                    return error(412, "PreconditionFailed")
                if not body:
                    return upload_nothing(bucket, key)
                return emulator("PUT", path, body, {"Content-Type": "application/octet-stream"})
        span = {"Range": self.headers["Range"]} if "Range" in self.headers else {}
        reply = emulator("DELETE", described) if self.command == "DELETE" else emulator("GET", path, headers=span)
        if reply[0] == 206 and not reply[1]:
            return error(416, "InvalidRange")
        return error(404, "NoSuchKey") if reply[0] == 404 else reply

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    HTTPServer.request_queue_size = 1024  # for the emulator too
    create_server("127.0.0.1", EMULATOR_PORT, in_memory=True).start()
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
