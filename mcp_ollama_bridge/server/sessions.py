"""Streamable HTTP in the legacy era.

The SDK answers either every request with an event stream, which is half the cost of a small call, or every one with
JSON, which cannot carry progress or questions. Here a request gets JSON, unless something has to go before its result.
Everything but well-formed requests is left to the SDK's transport.
"""

import asyncio
import secrets
import time
from contextlib import suppress
from typing import Any

import anyio
import mcp.types as types
from mcp.server import Server
from mcp.server.runner import serve_loop
from mcp.server.streamable_http import StreamableHTTPServerTransport
from mcp.shared.message import ServerMessageMetadata, SessionMessage
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import Message, Receive, Scope, Send

from mcp_ollama_bridge.downstream.pipe import decode, encode
from mcp_ollama_bridge.server.guard import failure
from mcp_ollama_bridge.server.inbox import Inbox, event

IDLE_SECONDS, PING_SECONDS, MAX_SESSIONS = 1800, 15, 10_000
STREAM = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache"), (b"x-accel-buffering", b"no")]

NO_SESSION = {"jsonrpc": "2.0", "id": None, "error": {"code": types.INVALID_REQUEST, "message": "Session not found"}}

Replies = asyncio.Queue[types.JSONRPCMessage | None]


class Session(Inbox):
    """The server's read and write stream, in front of the SDK's transport."""

    def __init__(self, owner: str) -> None:
        super().__init__()
        self.id, self.owner = secrets.token_hex(16), owner
        self.transport = StreamableHTTPServerTransport(self.id)
        self.open_requests, self.last_used = 0, time.monotonic()
        self._exchanges: dict[str, Replies] = {}
        self._write: Any = None

    async def run(self, server: Server[Any], ready: asyncio.Event) -> None:
        async with self.transport.connect() as (read, self._write), anyio.create_task_group() as tasks:
            tasks.start_soon(lambda: serve_loop(server, self, self, lifespan_state={}, session_id=self.id))
            ready.set()
            with suppress(anyio.ClosedResourceError):
                async for item in read:
                    self.put(item)
            self.end()
        for replies in self._exchanges.values():
            replies.put_nowait(None)

    async def send(self, item: SessionMessage, /) -> None:
        answered = item.message.id if isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError) else None
        related = getattr(item.metadata, "related_request_id", None) if answered is None else answered
        if related is not None and (replies := self._exchanges.get(str(related))):
            replies.put_nowait(item.message)
        else:
            await self._write.send(item)

    async def handle(self, request: Request, send: Send) -> None:
        accept, kind = request.headers.get("accept", ""), request.headers.get("content-type", "")
        usual = "application/json" in accept and "text/event-stream" in accept and kind.startswith("application/json")
        if request.method != "POST" or not usual:
            return await self.transport.handle_request(request.scope, request.receive, send)
        body, message = await request.body(), None
        with suppress(ValueError):
            message = decode(body)
        if isinstance(message, types.JSONRPCRequest) and message.method != "initialize":
            if str(message.id) in self._exchanges:
                return await failure(400, "A request with this id is still open.")(request.scope, request.receive, send)
            return await self._exchange(message, request, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive() -> Message:
            return unread.pop() if unread else await request.receive()

        return await self.transport.handle_request(request.scope, receive, send)

    async def _exchange(self, message: types.JSONRPCRequest, request: Request, send: Send) -> None:
        replies: Replies = asyncio.Queue()
        self._exchanges[str(message.id)] = replies
        metadata = ServerMessageMetadata(request_context=request, on_request_unanswered=lambda: replies.put(None))
        self.put(SessionMessage(message, metadata))
        start, streaming = {"type": "http.response.start", "status": 200}, False
        try:
            while True:
                try:
                    async with asyncio.timeout(PING_SECONDS):
                        reply = await replies.get()
                    last = not isinstance(reply, types.JSONRPCRequest | types.JSONRPCNotification)
                except TimeoutError:
                    reply, last = None, False
                data = encode(reply) if reply else b""
                if data and last and not streaming:
                    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(data))]
                    await send(start | {"headers": headers})
                    return await send({"type": "http.response.body", "body": data})
                if not streaming:
                    streaming = True
                    await send(start | {"headers": STREAM})
                piece = event(data) if data else b": ping\r\n\r\n"
                await send({"type": "http.response.body", "body": piece, "more_body": not last})
                if last:
                    return None
        finally:
            del self._exchanges[str(message.id)]


class Sessions:
    def __init__(self, server: Server[Any]) -> None:
        self._server = server
        self._sessions: dict[str, tuple[Session, asyncio.Task[None]]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        named, owner = request.headers.get("mcp-session-id"), request.user.username
        if named is None:
            await self.end_idle(IDLE_SECONDS)
            if len(self._sessions) >= MAX_SESSIONS:
                return await failure(503, f"{MAX_SESSIONS} sessions are open. Try again later.")(scope, receive, send)
            return await self._open(Session(owner), scope, receive, send)
        session = self._sessions[named][0] if named in self._sessions else None
        if session is None or session.owner != owner or session.transport.is_terminated:
            return await JSONResponse(NO_SESSION, 404)(scope, receive, send)
        session.open_requests += 1
        try:
            await session.handle(request, send)
        finally:
            session.open_requests, session.last_used = session.open_requests - 1, time.monotonic()
        return None

    async def _open(self, session: Session, scope: Scope, receive: Receive, send: Send) -> None:
        ready, accepted = asyncio.Event(), False
        task = asyncio.create_task(session.run(self._server, ready))
        self._sessions[session.id] = session, task
        task.add_done_callback(lambda _: self._sessions.pop(session.id))

        async def watch(message: Message) -> None:
            nonlocal accepted
            accepted |= message.get("status") == 200
            await send(message)

        await ready.wait()
        try:
            await session.transport.handle_request(scope, receive, watch)
        finally:
            if not accepted:
                await session.transport.terminate()

    async def end_idle(self, seconds: float) -> None:
        """A client that vanishes never says so. This runs whenever a session is opened; 0 ends them all."""
        now = time.monotonic()
        for session, task in list(self._sessions.values()):
            if not seconds or (not session.open_requests and now - session.last_used > seconds):
                await session.transport.terminate()
                await asyncio.wait([task], timeout=2)
