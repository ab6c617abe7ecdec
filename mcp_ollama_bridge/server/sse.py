"""The SSE transport. Unlike the SDK's, it frames a message without decoding, splitting and encoding it again."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from typing import Any

import anyio
from mcp.server import Server
from mcp.shared.message import ServerMessageMetadata, SessionMessage
from sse_starlette import EventSourceResponse
from starlette.requests import Request
from starlette.responses import Response

from mcp_ollama_bridge.downstream.pipe import decode, encode
from mcp_ollama_bridge.server.guard import failure
from mcp_ollama_bridge.server.inbox import Inbox, event


class Connection(Inbox):
    def __init__(self) -> None:
        super().__init__()
        self.outgoing: asyncio.Queue[bytes] = asyncio.Queue(16)

    async def send(self, item: SessionMessage, /) -> None:
        if self.ended:
            raise anyio.ClosedResourceError
        await self.outgoing.put(event(encode(item.message)))


class Sse:
    def __init__(self, server: Server[Any]) -> None:
        self._server = server
        self._connections: dict[tuple[str, str], Connection] = {}

    async def open(self, request: Request) -> Response:
        return EventSourceResponse(self._events(request.user.username))

    async def _events(self, owner: str) -> AsyncIterator[bytes]:
        key, connection = (owner, secrets.token_hex(16)), Connection()
        self._connections[key] = connection
        serving = asyncio.create_task(
            self._server.run(connection, connection, self._server.create_initialization_options())
        )
        try:
            yield f"event: endpoint\r\ndata: /messages/?session_id={key[1]}\r\n\r\n".encode()
            while not serving.done():
                yield await connection.outgoing.get()
        finally:
            del self._connections[key]
            connection.end()

    async def post(self, request: Request) -> Response:
        connection = self._connections.get((request.user.username, request.query_params.get("session_id", "")))
        if connection is None:
            return failure(404, "That session is unknown or has ended. Open /sse again.")
        try:
            connection.put(SessionMessage(decode(await request.body()), ServerMessageMetadata(request_context=request)))
        except ValueError:
            return failure(400, "The body must be one JSON-RPC message, in UTF-8.")
        return Response(status_code=202)
