"""Tells clients of changed lists and updated resources, in each era's way."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import mcp.types as types
from mcp.server import subscriptions as events
from mcp.shared.exceptions import MCPError

from mcp_ollama_bridge.bridge import Bridge
from mcp_ollama_bridge.catalogue.errors import Refused
from mcp_ollama_bridge.downstream.errors import DownstreamError
from mcp_ollama_bridge.downstream.server import Downstream
from mcp_ollama_bridge.server.peer import Context, Peer

Watched = dict[str, tuple[Downstream, str]]
"""For each URI as a client knows it, the server and that server's own URI."""
LISTS: dict[str, events.ServerEvent] = {
    "tools": events.ToolsListChanged(),
    "prompts": events.PromptsListChanged(),
    "resources": events.ResourcesListChanged(),
}


class Feed:
    """The events for one client. It is also the bus of that client's `subscriptions/listen`."""

    def __init__(self) -> None:
        self.watched: Watched = {}
        self.deliver: Callable[[events.ServerEvent], None] = lambda _: None

    def subscribe(self, listener: Callable[[events.ServerEvent], None]) -> Callable[[], None]:
        self.deliver = listener
        return lambda: None

    async def publish(self, event: events.ServerEvent) -> None:
        self.deliver(event)


class Changes:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._feeds: dict[object, Feed] = {}
        self.listed: set[str] = set()
        """Until a list has been served, nobody needs to hear that it changed."""
        bridge.catalogue.audience.listeners.append(self._on_change)

    async def follow_session(self, peer: Peer) -> None:
        """Runs for as long as a legacy connection lasts."""
        due: dict[events.ServerEvent, None] = {}
        stirred = asyncio.Event()

        def deliver(event: events.ServerEvent) -> None:
            due[event] = None
            stirred.set()

        async with self._feed(peer.session) as feed:
            feed.subscribe(deliver)
            while await stirred.wait():
                stirred.clear()
                while due:
                    event, _ = due.popitem()
                    if isinstance(event, events.ResourceUpdated):
                        await peer.notify("notifications/resources/updated", {"uri": event.uri})
                    else:
                        kind = next(kind for kind, known in LISTS.items() if known == event)
                        await peer.notify(f"notifications/{kind}/list_changed", {})

    async def listen(self, context: Context, params: types.SubscriptionsListenRequestParams) -> Any:
        self.listed.update(LISTS)
        async with self._feed(object()) as feed:
            for uri in params.notifications.resource_subscriptions or []:
                with suppress(Refused, DownstreamError, MCPError):
                    await self._watch(feed, uri)
            return await events.ListenHandler(feed)(context, params)

    async def subscribe(self, peer: Peer, uri: str, on: bool) -> None:
        feed = self._feeds.setdefault(peer.session, Feed())
        if on:
            await self._watch(feed, uri)
        elif watched := feed.watched.pop(uri, None):
            await watched[0].subscribe(watched[1], False)

    async def _watch(self, feed: Feed, uri: str) -> None:
        if uri not in feed.watched:
            server, own = (await self._bridge.library.owners(uri))[0]
            await server.subscribe(own, True)
            feed.watched[uri] = server, own

    @asynccontextmanager
    async def _feed(self, key: object) -> AsyncIterator[Feed]:
        feed = self._feeds.setdefault(key, Feed())
        try:
            yield feed
        finally:
            self._feeds.pop(key, None)
            with anyio.move_on_after(1, shield=True):
                for server, uri in feed.watched.values():
                    with suppress(DownstreamError, MCPError):
                        await server.subscribe(uri, False)

    def _on_change(self, server: Downstream, what: str, uri: str | None) -> None:
        for feed in self._feeds.values() if server.settings.expose in ("both", "client") else ():
            if what in LISTS and what in self.listed:
                feed.deliver(LISTS[what])
            for known in (known for known, watched in feed.watched.items() if watched == (server, uri)):
                feed.deliver(events.ResourceUpdated(known))
