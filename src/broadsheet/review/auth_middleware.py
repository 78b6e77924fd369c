"""Reject requests that lack the access token or come from another site, and add security headers."""

import re
import secrets
from http import HTTPStatus

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOCAL_HOST_PATTERN = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?")
"""Any port is accepted, because a tunnel may change it."""
MAX_BODY_BYTES = 1_000_000
DEFAULT_RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class AuthMiddleware:
    """The token is the first segment of every path, because a cookie would also reach other servers on this host."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in DEFAULT_RESPONSE_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        app = self._check_request(scope) or self._app
        await app(scope, receive, send_with_headers)

    def _check_request(self, scope: Scope) -> JSONResponse | None:
        """Return the response that rejects the request, or None if it is allowed."""
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not LOCAL_HOST_PATTERN.fullmatch(host):
            return _create_rejection("The Host header must be 127.0.0.1 or localhost.")
        expected_origin = f"http://{host}"
        if headers.get("origin", expected_origin) != expected_origin:
            return _create_rejection(f"The Origin header must be {expected_origin}.")
        token = scope["path"][1:].partition("/")[0]
        if not secrets.compare_digest(token.encode(), self._token.encode()):
            return _create_rejection(
                "The token is invalid. Open the full URL that `broadsheet review` printed; it changes at every start."
            )
        length = headers.get("content-length", "")
        has_valid_length = length.isdecimal() and int(length) <= MAX_BODY_BYTES
        if scope["method"] not in ("GET", "HEAD") and not has_valid_length:
            message = f"Content-Length is required, and must be at most {MAX_BODY_BYTES:,} bytes."
            return _create_rejection(message, HTTPStatus.CONTENT_TOO_LARGE)
        return None


def _create_rejection(message: str, status: HTTPStatus = HTTPStatus.FORBIDDEN) -> JSONResponse:
    return JSONResponse({"error": message}, status)
