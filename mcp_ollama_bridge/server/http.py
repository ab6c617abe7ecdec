"""Every HTTP route on one port, and the server's life from binding to draining."""

import asyncio
import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import uvicorn
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import RequestBodyLimitMiddleware
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from sse_starlette.sse import AppStatus
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_ollama_bridge.bridge import Bridge, open_bridge
from mcp_ollama_bridge.config.hosts import is_loopback
from mcp_ollama_bridge.config.load import Config
from mcp_ollama_bridge.config.settings import ConfigError, Http
from mcp_ollama_bridge.ollama.errors import OllamaError
from mcp_ollama_bridge.runs.request import Approve, Ask, Wait
from mcp_ollama_bridge.server.guard import Guard
from mcp_ollama_bridge.server.handlers import BridgeServer
from mcp_ollama_bridge.server.prometheus import Prometheus
from mcp_ollama_bridge.server.rest import rest
from mcp_ollama_bridge.server.sessions import Sessions
from mcp_ollama_bridge.server.signals import stop_signal
from mcp_ollama_bridge.server.sse import Sse
from mcp_ollama_bridge.telemetry.logs import log

DRAIN_SECONDS = 20


def application(
    bridge: Bridge, server: BridgeServer, modern: StreamableHTTPSessionManager, sessions: Sessions, metrics: Prometheus
) -> ASGIApp:
    settings = bridge.settings.http
    sse = Sse(server)
    legacy = RequestBodyLimitMiddleware(sessions, settings.max_body_bytes)

    async def streamable(scope: Scope, receive: Receive, send: Send) -> None:
        version = dict(scope["headers"]).get(b"mcp-protocol-version")
        is_legacy = version is None or version.decode("latin-1") in HANDSHAKE_PROTOCOL_VERSIONS
        await (legacy if is_legacy else modern.handle_request)(scope, receive, send)

    async def live(_: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def ready(_: Request) -> Response:
        """Open to anyone, so it names no host and no server."""

        async def answers(index: int) -> bool:
            with suppress(OllamaError):
                return bool(await bridge.fleet.hosts[index].query("/api/version", seconds=2))
            return False

        ollama = any(await asyncio.gather(*map(answers, range(len(bridge.fleet.hosts)))))
        state = "draining" if not bridge.runs.accepting else "ready" if ollama else "no Ollama host answers"
        return JSONResponse({"status": state}, 200 if state == "ready" else 503)

    async def measured(_: Request) -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    tools: dict[str, type[Ask | Wait | Approve]] = {"ask": Ask, "wait": Wait, "approve": Approve}
    routes = [Route("/messages/", sse.post, methods=["POST"]), Route("/sse", sse.open)]
    routes += [Route(f"/api/{name}", partial(rest, bridge, kind), methods=["POST"]) for name, kind in tools.items()]
    routes += [Route("/healthz", live), Route("/readyz", ready), Route("/metrics", measured)]
    plain = RequestBodyLimitMiddleware(Router(routes), settings.max_body_bytes)

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(ClientDisconnect):
            await (streamable if scope["path"].rstrip("/") == "/mcp" else plain)(scope, receive, send)

    guarded = Guard(route, settings, metrics)
    if not settings.allowed_origins:
        return guarded
    origins = [origin.rstrip("/") for origin in settings.allowed_origins]
    return CORSMiddleware(guarded, origins, ["GET", "POST", "DELETE"], ["*"], expose_headers=["Mcp-Session-Id"])


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # its own handlers would cut the streams before the runs have drained


def _bind(settings: Http) -> socket.socket:
    if not is_loopback(settings.host) and not settings.api_keys:
        raise ConfigError(
            f'Listening on {settings.host} would open your tools to the network. Set "http.apiKeys" first.'
        )
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise ConfigError(f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}. Try --port.") from None


async def serve_http(config: Config) -> None:
    settings, metrics, stop = config.settings.http, Prometheus(), stop_signal()
    with _bind(settings) as listener:
        async with open_bridge(config, metrics, shared=True) as bridge:
            metrics.bridge = bridge
            bridge.use_workspace(config.settings.workspace)
            bridge.warm_up()
            server = BridgeServer(bridge, sole_client=False)
            sessions = Sessions(server)
            modern = StreamableHTTPSessionManager(server, max_request_body_size=settings.max_body_bytes)
            app = application(bridge, server, modern, sessions, metrics)
            web = _Uvicorn(
                uvicorn.Config(
                    app, interface="asgi3", lifespan="off", ws="none",
                    log_config=None, access_log=False, proxy_headers=False, server_header=False,
                    timeout_keep_alive=75, timeout_graceful_shutdown=2,
                )
            )  # fmt: skip
            async with modern.run():
                serving = asyncio.create_task(web.serve([listener]))
                serving.add_done_callback(lambda _: stop.set())
                log(logging.INFO, "listening", url=f"http://{settings.host}:{listener.getsockname()[1]}/mcp")
                await stop.wait()
                await _drain(bridge, server, stop)
                await sessions.end_idle(0)
                web.should_exit = AppStatus.should_exit = True
                await serving


async def _drain(bridge: Bridge, server: BridgeServer, stop: asyncio.Event) -> None:
    """Let work under way finish. A second signal cuts this short."""
    bridge.runs.accepting = False
    stop.clear()
    for _ in range(DRAIN_SECONDS * 20):
        if stop.is_set() or not (
            server.calls_under_way or any(r.status == "running" for r in bridge.runs.active.values())
        ):
            break
        await asyncio.sleep(0.05)
    await bridge.runs.close()
