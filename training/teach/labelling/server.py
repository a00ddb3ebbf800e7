"""Serves the labelling page on localhost, and refuses requests from other web sites."""

from __future__ import annotations

import json
import sys
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from sd_seg_ros.support.errors import InputError

PAGE = Path(__file__).parent / "page"
TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
FILES = {"/": "index.html"} | {f"/{p.name}": p.name for p in PAGE.iterdir() if p.suffix in TYPES}
POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'"
LOCAL_NAMES = ("127.0.0.1", "localhost")
MAX_REQUEST_BYTES = 1 << 20


class PageServer(ThreadingHTTPServer):
    act: Callable[[dict[str, Any]], dict[str, Any]]

    def __init__(self, port: int) -> None:
        self.lock = threading.Lock()
        try:
            super().__init__((LOCAL_NAMES[0], port), _Handler)
        except OSError as error:
            raise InputError(
                f"cannot listen on port {port}: {error.strerror}. Use --port"
            ) from error

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], ConnectionError):  # a page gave up waiting
            super().handle_error(request, client_address)

    @property
    def url(self) -> str:
        return f"http://{LOCAL_NAMES[0]}:{self.server_port}/"


class _Handler(BaseHTTPRequestHandler):
    server: PageServer
    timeout = 30

    def do_GET(self) -> None:
        if not self._is_local() or self.path not in FILES:
            return self.send_error(
                HTTPStatus.NOT_FOUND if self._is_local() else HTTPStatus.FORBIDDEN
            )
        path = PAGE / FILES[self.path]
        self._send(HTTPStatus.OK, TYPES[path.suffix], path.read_bytes())

    def do_POST(self) -> None:
        # Another site can send JSON only after a CORS preflight, which this server never grants.
        if not self._is_local() or self.headers.get_content_type() != "application/json":
            return self.send_error(HTTPStatus.FORBIDDEN)
        status = HTTPStatus.BAD_REQUEST
        try:
            if not 0 <= (length := int(self.headers["Content-Length"])) <= MAX_REQUEST_BYTES:
                raise InputError(f"a request may have {MAX_REQUEST_BYTES} bytes at most")
            request = json.loads(self.rfile.read(length))
            with self.server.lock:
                status, answer = HTTPStatus.OK, self.server.act(request)
        except (InputError, OSError) as error:
            answer = {"error": str(error)}
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            answer = {"error": f"the request is malformed ({type(error).__name__})"}
        self._send(status, "application/json", json.dumps(answer).encode())

    def log_message(self, *_: Any) -> None:
        pass

    def _is_local(self) -> bool:
        """Checks the host name against DNS rebinding. Any port passes, so SSH tunnels work."""
        host = self.headers.get("Host", "")
        is_local = host.partition(":")[0] in LOCAL_NAMES
        return is_local and self.headers.get("Origin", f"http://{host}") == f"http://{host}"

    def _send(self, status: HTTPStatus, kind: str, data: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Content-Security-Policy", POLICY)
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(data)
