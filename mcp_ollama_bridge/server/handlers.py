"""The MCP server: our three tools, and everything that the downstream servers offer."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import mcp.types as types
from mcp.server import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.shared.exceptions import MCPError
from pydantic import BaseModel

from mcp_ollama_bridge import NAME, __version__
from mcp_ollama_bridge.bridge import Bridge
from mcp_ollama_bridge.catalogue.errors import Refused
from mcp_ollama_bridge.catalogue.gate import Origin
from mcp_ollama_bridge.catalogue.names import OWN_TOOLS
from mcp_ollama_bridge.config.load import inferred_workspace
from mcp_ollama_bridge.downstream.caller import Json
from mcp_ollama_bridge.downstream.errors import DownstreamError
from mcp_ollama_bridge.downstream.link import NOBODY
from mcp_ollama_bridge.downstream.listings import METHODS, capability
from mcp_ollama_bridge.server.changes import Changes
from mcp_ollama_bridge.server.delegation import delegate
from mcp_ollama_bridge.server.peer import Context, Parking, Peer
from mcp_ollama_bridge.server.wording import OwnTools
from mcp_ollama_bridge.telemetry.logs import debugging, log

Handler = Callable[[Peer, Json], Awaitable[Json]]
ROOTS_SECONDS = 2
UNCACHED = {"ttlMs": 0, "cacheScope": "private"}


class Unread(BaseModel):
    """The SDK has already checked the parameters against the specification, and we pass them on unmodelled."""


class BridgeServer(Server[Any]):
    def __init__(self, bridge: Bridge, *, sole_client: bool) -> None:
        super().__init__(NAME, version=__version__, get_tool_input_schema=self._input_schema)
        self.middleware.clear()
        self._bridge, self._sole_client = bridge, sole_client
        self._own, self._changes, self._parking = OwnTools(bridge), Changes(bridge), Parking()
        self._log_levels: dict[int, str] = {}
        self.calls_under_way = 0
        library = bridge.library
        handlers: dict[str, Handler] = {
            **{method: partial(self._list, kind) for kind, method in METHODS.items()},
            "tools/call": self._call_tool,
            "prompts/get": partial(self._forward, library.get_prompt),
            "resources/read": partial(self._forward, library.read),
            "completion/complete": partial(self._forward, library.complete),
            "resources/subscribe": partial(self._subscribe, True),
            "resources/unsubscribe": partial(self._subscribe, False),
            "logging/setLevel": self._set_level,
        }
        for method, handler in handlers.items():
            self.add_request_handler(method, Unread, partial(self._handle, handler))
        self.add_request_handler("subscriptions/listen", types.SubscriptionsListenRequestParams, self._changes.listen)
        self.add_notification_handler("notifications/initialized", Unread, self._session)
        self.add_notification_handler("notifications/roots/list_changed", Unread, self._roots_changed)

    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        return super().create_initialization_options(NotificationOptions(True, True, True))

    async def _handle(self, handler: Handler, context: Context, _: object) -> Json:
        peer, params = Peer(context, self._log_levels), dict(context.params or {})
        if "_meta" in params:  # what belongs to this hop stays here
            meta = params.pop("_meta") or {}
            meta = {
                k: v for k, v in meta.items() if k != "progressToken" and not k.startswith("io.modelcontextprotocol/")
            }
            params |= {"_meta": meta} if meta else {}
        params.pop("task", None)
        catalogue = self._bridge.catalogue
        if self._sole_client and not catalogue.complete.is_set() and catalogue.audience.resident is NOBODY:
            self._bridge.use_workspace(inferred_workspace(Path.cwd()))
        self.calls_under_way += 1
        try:
            result = await self._parking.serve(peer, lambda: handler(peer, params))
        except Refused as error:
            missing = context.method == "resources/read" and not peer.modern
            data = {"uri": params["uri"]} if "uri" in params else None
            raise MCPError(-32002 if missing else types.INVALID_PARAMS, str(error), data) from None
        except DownstreamError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None
        finally:
            self.calls_under_way -= 1
        if debugging():
            log(logging.DEBUG, "mcp", client=peer.identity, method=context.method, params=params, result=result)
        return _for_era(result, context.method, peer.modern)

    async def _list(self, kind: str, peer: Peer, params: Json) -> Json:
        if kind == "tools":
            await self._bridge.catalogue.listed()
            tools = [tool.published for tool in self._bridge.catalogue.tools.values() if tool.for_client]
            items = self._own.definitions() + (tools if peer.modern else [_legacy_tool(tool) for tool in tools])
        else:
            items = await self._bridge.library.listing(kind)
        self._changes.listed.add(capability(kind))
        return {kind: items}

    def _input_schema(self, name: str) -> Json | None:
        tool = self._bridge.catalogue.tools.get(name)
        return tool.schema if tool and tool.for_client else None

    async def _call_tool(self, peer: Peer, params: Json) -> Json:
        bridge = self._bridge
        if params["name"] in OWN_TOOLS:
            if self._sole_client and peer.modern and bridge.catalogue.workspace is None:
                await self._find_workspace(peer)
            return await delegate(bridge, peer, params["name"], params)
        try:
            tool = await bridge.catalogue.find(params["name"])
            return await bridge.gate.call(tool, params.get("arguments") or {}, Origin(peer.identity, peer), params)
        except (Refused, DownstreamError) as error:
            return {"content": [{"type": "text", "text": str(error)}], "isError": True}

    async def _forward(self, send: Callable[[Json, Origin], Awaitable[Json]], peer: Peer, params: Json) -> Json:
        return await send(params, Origin(peer.identity, peer))

    async def _subscribe(self, on: bool, peer: Peer, params: Json) -> Json:
        await self._changes.subscribe(peer, params["uri"], on)
        return {}

    async def _set_level(self, peer: Peer, params: Json) -> Json:
        self._log_levels[peer.session] = params["level"]
        if self._sole_client:  # with many clients, one must not silence a server for the rest
            for server in self._bridge.catalogue.servers.values():
                if "logging" in server.capabilities:
                    with suppress(MCPError, DownstreamError):
                        await server.request("logging/setLevel", params, peer, repeatable=True, seconds=2)
        return {}

    async def _session(self, context: Context, _: object) -> None:
        """The SDK cancels this handler when the connection ends, so it spans a legacy session."""
        peer = Peer(context, self._log_levels, in_request=False)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._changes.follow_session(peer))
                if self._sole_client:
                    self._bridge.catalogue.audience.resident = peer
                    if not self._bridge.catalogue.complete.is_set():
                        await self._find_workspace(peer)
                    await self._roots_changed()  # servers that started first have asked in vain
        finally:
            self._log_levels.pop(peer.session, None)

    async def _find_workspace(self, peer: Peer) -> None:
        from urllib.request import url2pathname

        roots: list[Json] = []
        with suppress(MCPError, TimeoutError, ValueError):
            async with asyncio.timeout(None if peer.modern else ROOTS_SECONDS):
                roots = (await peer.ask("roots/list", None)).get("roots", [])
        folders = [Path(url2pathname(urlsplit(root["uri"]).path)) for root in roots if root["uri"].startswith("file:")]
        self._bridge.use_workspace(next(filter(None, map(inferred_workspace, [*folders, Path.cwd()])), None))

    async def _roots_changed(self, *_: object) -> None:
        catalogue = self._bridge.catalogue
        if "roots" in catalogue.audience.resident.capabilities:
            for server in list(catalogue.servers.values()):
                if (link := server.lane.link) and not link.modern:
                    await link.notify("notifications/roots/list_changed")


def _legacy_tool(tool: Json) -> Json:
    """The legacy era knows only objects as structured results."""
    schema = tool.get("outputSchema")
    if schema is None or (isinstance(schema, dict) and schema.get("type") == "object"):
        return tool
    return {key: value for key, value in tool.items() if key != "outputSchema"}


def _for_era(result: Json, method: str, modern: bool) -> Json:
    if meta := result.get("_meta"):
        meta.pop(types.SERVER_INFO_META_KEY, None)
        if not meta:
            del result["_meta"]
    if modern:
        cached = method.endswith("/list") or (method == "resources/read" and "contents" in result)
        return {"resultType": "complete", **(UNCACHED if cached else {}), **result}
    if not isinstance(result.get("structuredContent", {}), dict):
        text = json.dumps(result.pop("structuredContent"), ensure_ascii=False)
        result["content"] = result.get("content") or [{"type": "text", "text": text}]
    return result
