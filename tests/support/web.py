"""Serve a directory on loopback with no special headers, as a static web host would."""

import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


class _SilentRequestHandler(SimpleHTTPRequestHandler):
    def handle(self):
        with suppress(ConnectionError):  # a page may be closed while it is still loading
            super().handle()

    def log_message(self, *_):
        pass


@contextmanager
def serve_directory(directory):
    """Serve `directory` on a free port, and yield the origin URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_SilentRequestHandler, directory=directory)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
