"""The ways to reach a server that is not a child process."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.server import Server
from mcp.shared.memory import create_client_server_memory_streams

from mcp_ollama_bridge.config.hosts import is_loopback
from mcp_ollama_bridge.config.settings import ServerSettings
from mcp_ollama_bridge.downstream.pipe import MAX_MESSAGE_BYTES

Streams = tuple[Any, Any]
Transport = Callable[[], AbstractAsyncContextManager[Streams]]


@asynccontextmanager
async def in_process(server: Server[Any]) -> AsyncIterator[Streams]:
    async with create_client_server_memory_streams() as (ours, theirs), anyio.create_task_group() as tasks:
        tasks.start_soon(server.run, *theirs, server.create_initialization_options())
        yield ours
        tasks.cancel_scope.cancel()


@asynccontextmanager
async def remote(
    server: ServerSettings, kind: str, auth: httpx2.Auth | None, on_status: Callable[[int], None]
) -> AsyncIterator[Streams]:
    url = server.url or ""

    async def note(response: httpx2.Response) -> None:
        on_status(response.status_code)

    def client(*_: object, **__: object) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers=server.headers,
            auth=auth,
            timeout=httpx2.Timeout(None, connect=10),
            limits=httpx2.Limits(max_connections=None),
            trust_env=not is_loopback(urlsplit(url).hostname or ""),
            event_hooks={"response": [note]},
        )

    if kind == "sse":
        async with sse_client(url, httpx_client_factory=client, max_sse_event_size=MAX_MESSAGE_BYTES) as streams:
            yield streams
    else:
        async with (
            client() as http,
            streamable_http_client(url, http_client=http, max_sse_event_size=MAX_MESSAGE_BYTES) as streams,
        ):
            yield streams
