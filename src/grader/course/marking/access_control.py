"""Restrict the marking page to same-origin loopback requests that carry the access token."""

import secrets

from flask import Response, abort, request

_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    # The URL contains the access token, so it must not reach another site as a referrer.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def authorize_request(access_token: str) -> None:
    """Abort with 403 unless the request has a loopback host name, `access_token` in its path, and no other origin.

    The port is not checked, because a tunnel forwards from a different one.
    """
    if request.host.partition(":")[0] not in ("127.0.0.1", "localhost"):
        abort(403, "This page answers only at 127.0.0.1 or localhost.")
    request_token = request.path.split("/")[1]
    if not secrets.compare_digest(request_token.encode(errors="replace"), access_token.encode()):
        abort(403, "Open the link that `grader mark` printed. It is new at each start.")
    expected_origin, origin = f"http://{request.host}", request.headers.get("Origin")
    if origin not in (expected_origin, None) or (request.method != "GET" and origin is None):
        abort(403, "Only the marking page itself can do that.")


def add_security_headers(response: Response) -> Response:
    response.headers.update(_SECURITY_HEADERS)
    return response
