"""MCP on standard input and output."""

import asyncio
import os
import stat
import sys
from typing import Any

import anyio
import mcp.types as types
from mcp.server.runner import serve_loop
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from mcp_ollama_bridge.bridge import open_bridge
from mcp_ollama_bridge.config.load import Config, named_workspace
from mcp_ollama_bridge.downstream.pipe import MAX_MESSAGE_BYTES, TOO_LONG, Pipe
from mcp_ollama_bridge.server.handlers import BridgeServer
from mcp_ollama_bridge.server.signals import stop_signal


class Client(Pipe):
    """Ends early, for the modern server that is reading it, when the client turns to `initialize` after all."""

    put_back: SessionMessage | Exception | None = None
    stop_at_handshake = False

    async def receive(self) -> SessionMessage | Exception:
        item, self.put_back = self.put_back or await super().receive(), None
        if isinstance(item, Exception):
            await self.refuse("Send one JSON-RPC message on each line, in UTF-8.")
        elif self.stop_at_handshake and _is_handshake(item):
            self.put_back = item
            raise anyio.EndOfStream
        return item

    async def refuse(self, reason: str) -> None:
        error = types.ErrorData(code=types.PARSE_ERROR, message=reason)
        await self.send(SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=None, error=error)))


def _is_handshake(item: SessionMessage | Exception | None) -> bool:
    return isinstance(item, SessionMessage) and getattr(item.message, "method", None) == "initialize"


async def _claim_pipes() -> Client:
    """Take the protocol's descriptors, so that a stray print or a child's output goes to stderr."""
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(MAX_MESSAGE_BYTES)
    incoming, outgoing = os.fdopen(os.dup(0), "rb", 0), os.fdopen(os.dup(1), "wb", 0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), incoming)
    transport, protocol = await loop.connect_write_pipe(
        lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), outgoing
    )
    return Client(reader, asyncio.StreamWriter(transport, protocol, None, loop))


async def _serve(server: BridgeServer) -> None:
    options = server.create_initialization_options()
    if sys.platform == "win32" or not all(
        stat.S_IFMT(os.fstat(fd).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK) for fd in (0, 1)
    ):
        async with stdio_server() as (incoming, outgoing):  # slower, on threads, but it takes files and consoles
            await server.run(incoming, outgoing, options)
        return
    client: Any = await _claim_pipes()
    client.stop_at_handshake = True
    await server.run(client, client, options)
    if _is_handshake(client.put_back):
        client.stop_at_handshake = False
        await serve_loop(server, client, client, lifespan_state={}, init_options=options)
    if client.overflowed:
        await client.refuse(f"The client sent {TOO_LONG}. Pass large input in `files`.")


async def serve_stdio(config: Config) -> None:
    stop = stop_signal()
    async with open_bridge(config) as bridge:
        if workspace := named_workspace(config):
            bridge.use_workspace(workspace)
        bridge.warm_up()
        serving = asyncio.create_task(_serve(BridgeServer(bridge, sole_client=True)))
        serving.add_done_callback(lambda _: stop.set())
        await stop.wait()
    if not serving.done():
        os._exit(0)  # everything is closed, and a thread that is reading a console cannot be cancelled
    serving.result()
