"""MCP messages over a pair of pipes, one JSON line each, with no thread or task in between."""

import asyncio
from abc import ABC, abstractmethod
from typing import Self

import anyio
from mcp.shared.message import SessionMessage
from mcp.types import JSONRPCMessage, jsonrpc_message_adapter
from pydantic_core import from_json

MAX_MESSAGE_BYTES = 128 * 2**20
TOO_LONG = f"a message over {MAX_MESSAGE_BYTES >> 20} MB, which ended the connection"


def decode(data: bytes) -> JSONRPCMessage:
    # In two steps, because `validate_json` copies a large result once for each member of the union.
    return jsonrpc_message_adapter.validate_python(from_json(data), by_name=False)


def encode(message: JSONRPCMessage) -> bytes:
    return message.__pydantic_serializer__.to_json(message, by_alias=True, exclude_unset=True)


class Channel(ABC):
    """Serves the SDK as both its read stream and its write stream. Closing is up to the owner."""

    @abstractmethod
    async def receive(self) -> SessionMessage | Exception: ...

    @abstractmethod
    async def send(self, item: SessionMessage, /) -> None: ...

    async def aclose(self) -> None:
        return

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
        return


class Pipe(Channel):
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self.overflowed = False

    async def receive(self) -> SessionMessage | Exception:
        try:
            line = await self._reader.readline()
        except (OSError, ValueError) as error:
            self.overflowed = isinstance(error, ValueError)  # after a line past the limit, nothing can be trusted
            raise anyio.EndOfStream from None
        if not line:
            raise anyio.EndOfStream
        try:
            return SessionMessage(decode(line))
        except ValueError as error:
            return error

    async def send(self, item: SessionMessage, /) -> None:
        if self._writer.is_closing():
            raise anyio.BrokenResourceError
        self._writer.write(encode(item.message) + b"\n")
        try:
            await self._writer.drain()
        except OSError:
            raise anyio.BrokenResourceError from None
