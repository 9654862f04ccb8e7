"""The base class of a mock LMS: an API server and a file storage server on loopback ports, with fault injection."""

import email
import json
import math
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

SIGN_IN_PAGE = b"<!DOCTYPE html><html><title>Sign in</title><form action='/login'></form></html>"


class MockLms:
    """A context manager that runs both servers. Subclasses define `handle_api_request` and `handle_storage_request`."""

    def __init__(self):
        self.request_log = []  # (method, path) of each request that reached a handler
        self.leaks = []  # the paths of requests that exposed the token
        self.faults = []  # (method, substring of the path, fault); each is injected once
        self.throttled_until = 0  # a Unix time; an earlier request gets 429 and a Retry-After header
        self.throttled_count = 0
        self.servers = [
            ThreadingHTTPServer(("127.0.0.1", 0), _create_handler_class(self, handle_request))
            for handle_request in (self.handle_api_request, self.handle_storage_request)
        ]
        self.url, self.storage_url = (f"http://127.0.0.1:{server.server_port}" for server in self.servers)

    def __enter__(self):
        for server in self.servers:
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        for server in self.servers:
            server.shutdown()
            server.server_close()
        assert self.leaks == []


def parse_multipart_form(headers, body):
    """Return the parts of the multipart form in `body`, by field name."""
    parts = email.message_from_bytes(f"Content-Type: {headers['Content-Type']}\n\n".encode() + body).get_payload()
    return {part.get_param("name", header="content-disposition"): part for part in parts}


def _create_handler_class(lms, handle_request):
    class Handler(BaseHTTPRequestHandler):
        def serve_request(self):
            url = urlsplit(self.path)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            matching_fault = next(
                (entry for entry in lms.faults if entry[0] == self.command and entry[1] in url.path), None
            )
            fault = matching_fault and lms.faults.pop(lms.faults.index(matching_fault))[2]
            if fault == "throttle":
                lms.throttled_until = time.time() + 2
            if (remaining_seconds := lms.throttled_until - time.time()) > 0:
                lms.throttled_count += 1
                status, headers, content = 429, {"Retry-After": str(math.ceil(remaining_seconds))}, b""
            elif isinstance(fault, tuple):
                status, headers, content = fault
            elif fault == "sign-in page":
                status, headers, content = 200, {"Content-Type": "text/html"}, SIGN_IN_PAGE
            elif isinstance(fault, int):
                status, headers, content = fault, {}, b"403 Forbidden (Rate Limit Exceeded)" * (fault == 403)
            else:
                lms.request_log.append((self.command, url.path))
                status, headers, content = handle_request(
                    self.command, url.path, parse_qs(url.query), self.headers, body
                )
            if fault == "timeout after handling":
                time.sleep(1.5)
                return
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            for header in (headers | {"Content-Length": str(len(content))}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_PUT = do_POST = serve_request

        def log_message(self, *_):
            pass

    return Handler
