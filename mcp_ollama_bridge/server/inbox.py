"""What the two HTTP transports share."""

import asyncio

import anyio
from mcp.shared.message import SessionMessage

from mcp_ollama_bridge.downstream.pipe import Channel


def event(message: bytes) -> bytes:
    """Compact JSON has no line break, so it is one `data` line."""
    return b"event: message\r\ndata: %s\r\n\r\n" % message


class Inbox(Channel):
    """A channel that HTTP requests put their messages into."""

    def __init__(self) -> None:
        self._incoming: asyncio.Queue[SessionMessage | Exception | None] = asyncio.Queue()
        self.ended = False

    def put(self, item: SessionMessage | Exception) -> None:
        self._incoming.put_nowait(item)

    def end(self) -> None:
        self.ended = True
        self._incoming.put_nowait(None)

    async def receive(self) -> SessionMessage | Exception:
        if (item := await self._incoming.get()) is None:
            raise anyio.EndOfStream
        return item
