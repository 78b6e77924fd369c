"""Run the review desk's HTTP server on the loopback interface."""

import os
import secrets
import signal
import socket
from collections.abc import Callable
from contextlib import closing, suppress

import uvicorn

from broadsheet.errors import UsageError
from broadsheet.index.database import Index
from broadsheet.review.auth_middleware import AuthMiddleware
from broadsheet.review.background_export import BackgroundExporter
from broadsheet.review.routes import create_app

HOST = "127.0.0.1"
TOKEN_BYTES = 24
SHUTDOWN_TIMEOUT_SECONDS = 5


def run_server(index: Index, port: int, lang: str | None, on_listening: Callable[[str], None]) -> None:
    """Serve until SIGINT or SIGTERM. `on_listening` receives the URL, which includes the access token.

    A `port` of 0 selects a free one. `lang` overrides each page's language when a region is recognized again.
    """
    listener = _open_listener(port)
    os.environ.setdefault("OPJ_NUM_THREADS", "ALL_CPUS")  # for JPEG 2000, the slowest format to decode
    token = secrets.token_urlsafe(TOKEN_BYTES)
    # Treat `kill` like Ctrl-C, so that the last corrections are exported.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with listener, closing(BackgroundExporter(index.store)) as exporter, suppress(KeyboardInterrupt):
        app = AuthMiddleware(create_app(index, token, lang, exporter.schedule_export), token)
        config = uvicorn.Config(
            app, log_level="error", ws="none", lifespan="off", timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS
        )
        on_listening(f"http://{HOST}:{listener.getsockname()[1]}/{token}/")
        uvicorn.Server(config).run([listener])


def _open_listener(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise UsageError(f"Port {port} cannot be used: {error.strerror}") from error
    # Connections inherit this option. Without it, each response waits 40 ms between its headers and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
