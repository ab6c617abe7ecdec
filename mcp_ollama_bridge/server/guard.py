"""What every HTTP request passes first: host, origin, key, rate and size."""

import hmac
import time
from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import urlsplit

from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mcp_ollama_bridge.config.hosts import is_loopback
from mcp_ollama_bridge.config.settings import Http
from mcp_ollama_bridge.server.peer import LOCAL
from mcp_ollama_bridge.server.prometheus import Prometheus

HEALTH_CHECKS = ("/healthz", "/readyz")


def failure(status: int, message: str) -> JSONResponse:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}.get(status)
    return JSONResponse({"status": "failed", "next": message}, status, headers)


class Guard:
    def __init__(self, app: ASGIApp, settings: Http, metrics: Prometheus) -> None:
        self._app, self._settings, self._metrics = app, settings, metrics
        # The SDK binds a session to the user that opened it.
        self._users = {
            name: AuthenticatedUser(AccessToken(token="", client_id=name, scopes=[]))
            for name in settings.api_keys or [LOCAL]
        }
        self._keys = [(name, key.encode()) for name, key in settings.api_keys.items()]
        self._allowance = {name: (float(settings.requests_per_minute), time.monotonic()) for name in self._users}
        self._open = 0
        self._accepts = lru_cache(256)(self._accepts_address)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._metrics.request(scope["path"], message["status"], time.perf_counter() - began)
            await send(message)

        self._open += 1
        try:
            await (self._refusal(scope) or self._app)(scope, receive, counted)
        finally:
            self._open -= 1

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers, settings = dict(scope["headers"]), self._settings
        if not self._accepts(b"//" + headers.get(b"host", b""), False):
            return failure(421, 'This host name is not accepted. Add it to "http.allowedHosts".')
        if b"origin" in headers and not self._accepts(headers[b"origin"], True):
            return failure(403, 'This origin is not accepted. Add it to "http.allowedOrigins".')
        if scope["path"] in HEALTH_CHECKS:
            return None
        if (name := self._identity(headers.get(b"authorization", b""))) is None:
            return failure(401, "Send an API key as: Authorization: Bearer KEY")
        scope["user"] = self._users[name]
        if not self._spend(name):
            return failure(429, f"Over {settings.requests_per_minute} requests a minute. Slow down.")
        if self._open > settings.max_connections:
            return failure(503, f"Over {settings.max_connections} requests are open. Try again shortly.")
        if int(headers.get(b"content-length", 0)) > settings.max_body_bytes:
            return failure(413, f"The body is over {settings.max_body_bytes} bytes. Pass large text as a file.")
        return None

    def _accepts_address(self, value: bytes, is_origin: bool) -> bool:
        text = value.decode("latin-1").lower()
        try:
            host = urlsplit(text).hostname or ""
        except ValueError:
            return False
        allowed = self._settings.allowed_origins if is_origin else self._settings.allowed_hosts
        forms = [text] if is_origin else [host, text.removeprefix("//")]
        return is_loopback(host) or any(
            fnmatchcase(form, glob.lower().rstrip("/")) for glob in allowed for form in forms
        )

    def _identity(self, authorization: bytes) -> str | None:
        scheme, _, token = authorization.partition(b" ")
        names = [name for name, key in self._keys if hmac.compare_digest(token.strip(), key)]
        return LOCAL if not self._keys else names[0] if names and scheme.lower() == b"bearer" else None

    def _spend(self, name: str) -> bool:
        (left, then), now, most = self._allowance[name], time.monotonic(), self._settings.requests_per_minute
        left = min(most, left + (now - then) * most / 60)
        self._allowance[name] = left - (left >= 1), now
        return left >= 1
