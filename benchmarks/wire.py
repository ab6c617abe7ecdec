"""A raw MCP and REST client. It costs next to nothing, so that what is timed is the server."""

import asyncio
import itertools
import json
from contextlib import suppress

from pydantic_core import from_json

LIMIT = 2**28
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}
MODERN = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}


class Wire:
    def __init__(self):
        self._ids, self._waiting, self._reading = itertools.count(1), {}, None

    async def request(self, method, params=None):
        """The whole reply, with its `result` or `error`."""
        number = next(self._ids)
        reply = self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            await self.send({"jsonrpc": "2.0", "id": number, "method": method, "params": params or {}})
            return await reply
        finally:
            del self._waiting[number]

    async def call(self, tool, /, **arguments):
        return (await self.request("tools/call", {"name": tool, "arguments": arguments}))["result"]

    async def handshake(self):
        await self.request("initialize", HELLO)
        await self.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        return self

    def deliver(self, data):
        message = from_json(data)
        if "method" not in message and (reply := self._waiting.get(message["id"])) and not reply.done():
            reply.set_result(message)


class Stdio(Wire):
    async def open(self, command, env=None):
        pipe, nowhere = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
        self.process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, stderr=nowhere, limit=LIMIT, env=env
        )
        self._reading = asyncio.create_task(self._read())
        return await self.handshake()

    async def _read(self):
        while line := await self.process.stdout.readline():
            self.deliver(line)

    async def send(self, message):
        self.process.stdin.write(json.dumps(message).encode() + b"\n")

    async def close(self):
        self.process.stdin.close()
        await self.process.wait()


class Http(Wire):
    """Streamable HTTP in the legacy era, on connections that are kept alive."""

    def __init__(self, port):
        super().__init__()
        self.port, self._idle, self._all, self.headers = port, [], set(), {}

    async def open(self):
        await self.handshake()
        self.headers["mcp-protocol-version"] = "2025-11-25"
        return self

    async def exchange(self, verb, path, message=None, headers=None):
        """Yields the response's headers, and then its body piece by piece."""
        while self._idle and self._idle[-1][0].at_eof():
            self._idle.pop()[1].close()
        reader, writer = (
            self._idle.pop() if self._idle else await asyncio.open_connection("127.0.0.1", self.port, limit=LIMIT)
        )
        self._all.add(writer)
        body = json.dumps(message).encode() if message else b""
        fields = {
            "host": f"127.0.0.1:{self.port}",
            "accept": "application/json, text/event-stream",
            "content-type": "application/json",
        }
        fields |= {"content-length": len(body), **self.headers, **(headers or {})}
        lines = [f"{verb} {path} HTTP/1.1", *(f"{key}: {value}" for key, value in fields.items()), "", ""]
        writer.write("\r\n".join(lines).encode() + body)
        head = dict(
            line.lower().partition(": ")[::2] for line in (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")
        )
        yield head
        if "content-length" in head:
            yield await reader.readexactly(int(head["content-length"]))
        else:
            while len(chunk := await reader.readexactly(int(await reader.readline(), 16) + 2)) > 2:
                yield chunk[:-2]
        self._idle.append((reader, writer))

    async def events(self, pieces):
        pending = []
        async for piece in pieces:
            pending.append(piece)
            if piece.endswith((b"\n\n", b"\n\r\n")):
                for line in b"".join(pending).split(b"\n"):
                    if line.startswith(b"data: ") and len(line) > 8:
                        yield line[6:]
                pending = []

    async def send(self, message, headers=None):
        response = self.exchange("POST", "/mcp", message, headers)
        head = await anext(response)
        if "mcp-session-id" in head:
            self.headers["mcp-session-id"] = head["mcp-session-id"]
        async for data in self.events(response) if "event-stream" in head.get("content-type", "") else response:
            if data:
                self.deliver(data)

    async def post(self, path, body):
        return from_json([piece async for piece in self.exchange("POST", path, body, {"accept": "*/*"})][1])

    def vanish(self):
        if self._reading:
            self._reading.cancel()
        for writer in self._all:
            writer.transport.abort()

    async def close(self):
        if "mcp-session-id" in self.headers:
            with suppress(OSError, EOFError):
                [_ async for _ in self.exchange("DELETE", "/mcp")]
        self.vanish()


class ModernHttp(Http):
    async def open(self):
        return self

    async def send(self, message):
        params = message["params"] = message["params"] | {"_meta": MODERN}
        name = {"mcp-name": name} if (name := params.get("name") or params.get("uri")) else {}
        await super().send(message, {"mcp-protocol-version": "2026-07-28", "mcp-method": message["method"], **name})


class Sse(Http):
    async def open(self):
        response = self.exchange("GET", "/sse")
        await anext(response)
        events = self.events(response)
        self._endpoint = (await anext(events)).decode().strip()

        async def read():
            async for data in events:
                self.deliver(data)

        self._reading = asyncio.create_task(read())
        return await self.handshake()

    async def send(self, message):
        [_ async for _ in self.exchange("POST", self._endpoint, message)]
