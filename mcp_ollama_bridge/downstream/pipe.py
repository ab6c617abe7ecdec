"""MCP messages over a pair of pipes, one JSON line each, with no thread or task in between."""

import asyncio
from typing import Self

import anyio
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

MAX_MESSAGE_BYTES = 128 * 2**20


class Pipe:
    """Serves the SDK as both its read stream and its write stream. The owner closes the pipes."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def receive(self) -> SessionMessage | Exception:
        try:
            line = await self._reader.readline()
        except (OSError, ValueError):  # ValueError: a line past the limit, after which nothing can be trusted
            raise anyio.EndOfStream from None
        if not line:
            raise anyio.EndOfStream
        try:
            return SessionMessage(jsonrpc_message_adapter.validate_json(line, by_name=False))
        except ValueError as error:
            return error

    async def send(self, item: SessionMessage, /) -> None:
        if self._writer.is_closing():
            raise anyio.BrokenResourceError
        message = item.message
        self._writer.write(message.__pydantic_serializer__.to_json(message, by_alias=True, exclude_unset=True) + b"\n")
        try:
            await self._writer.drain()
        except OSError:
            raise anyio.BrokenResourceError from None

    async def aclose(self) -> None:
        pass

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> SessionMessage | Exception:
        try:
            return await self.receive()
        except anyio.EndOfStream:
            raise StopAsyncIteration from None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        pass
