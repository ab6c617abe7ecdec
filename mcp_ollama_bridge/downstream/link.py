"""One open connection to a server, in one protocol era. Messages pass as they are, without being modelled."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import mcp.types as types
from mcp.shared import inbound
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp.types.version import LATEST_HANDSHAKE_VERSION, LATEST_MODERN_VERSION

from mcp_ollama_bridge import NAME, __version__
from mcp_ollama_bridge.downstream.caller import CAPABILITY_FOR, Caller, Json
from mcp_ollama_bridge.downstream.errors import Disconnected, DownstreamError, NotDelivered, Overflowed, TimedOut
from mcp_ollama_bridge.downstream.flights import Flight, Flights
from mcp_ollama_bridge.downstream.pipe import TOO_LONG, Pipe
from mcp_ollama_bridge.downstream.transports import Streams
from mcp_ollama_bridge.telemetry.logs import debugging, log

IDENTITY = {"name": NAME, "version": __version__}
CAPABILITIES = {"sampling": {}, "elicitation": {"form": {}, "url": {}}, "roots": {"listChanged": True}}
MAX_ROUNDS = 10
NOBODY = Caller()


class Link:
    def __init__(
        self, name: str, streams: Streams, on_change: Callable[[str, Json], None], resident: Callable[[], Caller]
    ) -> None:
        """`resident` gives the client that receives what no call caused."""
        self.name, self._on_change, self._resident = name, on_change, resident
        self._dispatcher: JSONRPCDispatcher[Any] = JSONRPCDispatcher(*streams)
        self._incoming, self._flights = streams[0], Flights()
        self.modern, self.closed = False, False
        self.capabilities: Json = {}
        self._version: str | None = None

    async def run(self, *, task_status: Any) -> None:
        try:
            await self._dispatcher.run(self._on_request, self._on_notify, task_status=task_status)
        finally:
            self.closed = True

    async def handshake(self, modern: bool) -> None:
        if modern:
            self.modern, self._version = True, LATEST_MODERN_VERSION
            reply = await self.send("server/discover", {})
            if LATEST_MODERN_VERSION not in reply.get("supportedVersions", []):
                raise DownstreamError(f"it does not speak MCP {LATEST_MODERN_VERSION}.")
        else:
            offer = {"protocolVersion": LATEST_HANDSHAKE_VERSION, "capabilities": CAPABILITIES, "clientInfo": IDENTITY}
            reply = await self._dispatcher.send_raw_request("initialize", offer, {"cancel_on_abandon": False})
            self._version = str(reply.get("protocolVersion"))
            await self.notify("notifications/initialized")
        self.capabilities = reply.get("capabilities") or {}

    async def notify(self, method: str) -> None:
        await self._dispatcher.notify(method, None, {"headers": self._headers(method, {}, None)})

    async def send(self, method: str, params: Json, flight: Flight | None = None, schema: Json | None = None) -> Json:
        caller = flight.caller if flight else NOBODY
        options: CallOptions = {"headers": self._headers(method, params, schema)}
        if self.modern:
            meta = {
                types.PROTOCOL_VERSION_META_KEY: self._version,
                types.CLIENT_INFO_META_KEY: IDENTITY,
                types.CLIENT_CAPABILITIES_META_KEY: caller.capabilities,
            }
            meta |= {types.LOG_LEVEL_META_KEY: caller.log_level} if caller.log_level else {}
            params = params | {"_meta": params.get("_meta", {}) | meta}
        if flight and caller.wants_progress:

            async def on_progress(progress: float, total: float | None, message: str | None) -> None:
                flight.renew(flight.seconds)
                await caller.progress(progress, total, message)

            options["on_progress"] = on_progress
        if self.closed:
            raise NotDelivered(f'The connection to "{self.name}" has ended.')
        try:
            result = await self._dispatcher.send_raw_request(method, params, options)
        except SessionNotFoundError:
            raise NotDelivered(f'The server "{self.name}" has forgotten its session.') from None
        except ConnectionClosedError:
            if isinstance(self._incoming, Pipe) and self._incoming.overflowed:
                raise Overflowed(f'The server "{self.name}" sent {TOO_LONG}. Ask for less at a time.') from None
            raise Disconnected(f'The server "{self.name}" stopped before it answered.') from None
        if debugging():
            log(logging.DEBUG, "mcp", server=self.name, method=method, params=params, result=result)
        return result

    async def request(
        self, method: str, params: Json, caller: Caller, seconds: float | None, schema: Json | None
    ) -> Json:
        """Send a request for `caller`, putting the server's questions to them."""
        name = params.get("name") or params.get("uri")
        if name in self._flights.askers and self._resident() is NOBODY:
            async with self._flights.turn:
                return await self._fly(method, params, Flight(caller, name, seconds, asyncio.timeout(seconds)), schema)
        return await self._fly(method, params, Flight(caller, name, seconds, asyncio.timeout(seconds)), schema)

    async def _fly(self, method: str, params: Json, flight: Flight, schema: Json | None) -> Json:
        self._flights.open[flight] = None
        try:
            async with flight.clock:
                for _ in range(MAX_ROUNDS):
                    result = await self.send(method, params, flight, schema)
                    if result.get("resultType") != "input_required" or flight.caller.modern:
                        flight.answered = True
                        return result
                    with flight.suspended():
                        asked = (result.get("inputRequests") or {}).items()
                        answers = {key: await flight.caller.ask(q["method"], q.get("params")) for key, q in asked}
                    state = {"requestState": result["requestState"]} if "requestState" in result else {}
                    params = (
                        {k: v for k, v in params.items() if k != "requestState"} | {"inputResponses": answers} | state
                    )
            raise DownstreamError(f'The server "{self.name}" still had questions after {MAX_ROUNDS} rounds.')
        except MCPError:
            flight.answered = True
            raise
        except TimeoutError:
            raise TimedOut(
                f'The server "{self.name}" was silent for {flight.seconds:g} s, so the call may or may not have run. '
                'If it needs longer, raise its "timeout".'
            ) from None
        finally:
            flight.landed = True
            del self._flights.open[flight]

    async def responsive(self, seconds: float) -> bool:
        try:
            with suppress(MCPError):  # an error is an answer too
                await asyncio.wait_for(self.send("server/discover" if self.modern else "ping", {}), seconds)
        except (TimeoutError, DownstreamError):
            return False
        return True

    def _headers(self, method: str, params: Json, schema: Json | None) -> dict[str, str]:
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: self._version} if self._version else {}
        if self.modern:
            headers[inbound.MCP_METHOD_HEADER] = method
            if key := inbound.NAME_BEARING_METHODS.get(method):
                headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(params[key])
            if schema and not inbound.find_invalid_x_mcp_header(schema):
                headers |= inbound.mcp_param_headers(inbound.x_mcp_header_map(schema), params.get("arguments") or {})
        return headers

    async def _on_request(self, _: object, method: str, params: Mapping[str, Any] | None) -> Json:
        if method == "ping":
            return {}
        if method not in CAPABILITY_FOR:
            raise MCPError(types.METHOD_NOT_FOUND, "Method not found")
        question = dict(params) if params else None
        # Roots widen what a server allows for everyone, so they never come from one caller among many.
        if method == "roots/list" or not self._flights.open:
            return await self._resident().ask(method, question)
        flight = await self._flights.asker()
        with flight.suspended():
            return await flight.caller.ask(method, question)

    async def _on_notify(self, _: object, method: str, params: Mapping[str, Any] | None) -> None:
        if method in ("notifications/message", "notifications/elicitation/complete"):
            log(logging.DEBUG, "mcp", server=self.name, method=method, params=params)
            await (self._flights.sole_caller() or self._resident()).notify(method, dict(params or {}))
        else:
            self._on_change(method, dict(params or {}))
