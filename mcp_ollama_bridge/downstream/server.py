"""A downstream server as the rest of the bridge sees it: listings, requests and subscriptions that outlive restarts."""

import asyncio
import logging
from collections import Counter, deque
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from mcp.server import Server
from mcp.shared.exceptions import MCPError

from mcp_ollama_bridge import NAME
from mcp_ollama_bridge.config.settings import ServerSettings, Timeouts
from mcp_ollama_bridge.downstream import listings
from mcp_ollama_bridge.downstream.caller import Caller, Json
from mcp_ollama_bridge.downstream.child import child
from mcp_ollama_bridge.downstream.errors import Disconnected, DownstreamError, NotDelivered, Overflowed, TimedOut
from mcp_ollama_bridge.downstream.lane import Lane
from mcp_ollama_bridge.downstream.link import NOBODY, Link
from mcp_ollama_bridge.downstream.transports import Streams, Transport, in_process, remote
from mcp_ollama_bridge.telemetry.logs import log
from mcp_ollama_bridge.telemetry.masking import mask_text

SIDE_LISTING_SECONDS = 3


class Audience:
    """Whoever wants to hear of what no call caused."""

    def __init__(self) -> None:
        self.resident = NOBODY
        """The only client, if there can be only one."""
        self.listeners: list[Callable[[Downstream, str, str | None], None]] = []
        """Each takes the server, the capability whose list changed or `updated`, and the updated URI."""


class Downstream:
    def __init__(
        self,
        name: str,
        settings: ServerSettings,
        timeouts: Timeouts,
        audience: Audience,
        built_in: Server[Any] | None = None,
        auth: Any = None,
    ) -> None:
        self.name, self.settings, self.built_in = name, settings, built_in
        self._timeouts, self._audience, self._auth = timeouts, audience, auth
        self.listings = {} if built_in else listings.saved(settings)
        self.stderr_tail: deque[str] = deque(maxlen=5)
        self._status = 0
        self._subscriptions: Counter[str] = Counter()
        self._background: dict[object, asyncio.Task[None]] = {}
        self._stale: set[str] = set()
        self.lane = self._lane(self._prepare)
        self._modern_lane: Lane | None = None

    @property
    def capabilities(self) -> Json:
        return self.lane.link.capabilities if self.lane.link else {}

    async def request(
        self, method: str, params: Json, caller: Caller, *, repeatable: bool, seconds: float | None = None,
        schema: Json | None = None,
    ) -> Json:  # fmt: skip
        """Raises DownstreamError, or the MCPError that the server sent."""
        seconds = seconds or self.settings.timeout or self._timeouts.mcp_call / 1000
        lane = await self._lane_for(caller) if caller.modern and self.settings.url else self.lane
        for last in (False, True):
            link = await lane.connected()
            try:
                return await link.request(method, params, caller, seconds, schema)
            except TimedOut:
                # A server may be too busy to answer a ping, and ending it in the middle of a write could lose data.
                patience = min(seconds, 10) if repeatable else 10 * seconds
                if (link, repeatable) not in self._background:
                    self._spawn((link, repeatable), self._restart_if_hung(lane, link, patience))
                raise
            except Disconnected as error:
                lane.restart(link)
                if last or isinstance(error, Overflowed) or not (repeatable or isinstance(error, NotDelivered)):
                    raise Disconnected(
                        f"{error} The call may have run; check before repeating it.{self._tail()}"
                    ) from None
        raise AssertionError

    async def refresh(self, *kinds: str, link: Link | None = None) -> None:
        link = link or self.lane.link
        if link is None:
            return
        for kind in kinds:
            try:
                async with asyncio.timeout(None if kind == "tools" else SIDE_LISTING_SECONDS):
                    items = await listings.fetch(link, kind)
            except (MCPError, TimeoutError, Disconnected) as error:
                level = logging.WARNING if kind == "tools" else logging.DEBUG
                log(level, f"cannot list {kind}", server=self.name, error=str(error))
                continue
            if items != self.listings.get(kind, []):
                self.listings[kind] = items
                if kind == "tools" and not self.built_in:
                    listings.save(self.settings, items)
                self._announce(listings.capability(kind))

    async def subscribe(self, uri: str, on: bool) -> None:
        """Subscriptions are counted, so that one client's leaving does not end another's."""
        link = await self.lane.connected() if on else self.lane.link
        if link and not link.modern and self._subscriptions[uri] == (0 if on else 1):
            await self.request(
                "resources/subscribe" if on else "resources/unsubscribe", {"uri": uri}, NOBODY, repeatable=True
            )
        self._subscriptions = self._subscriptions + Counter({uri: 1 if on else -1})
        if link and link.modern:
            self._spawn("listen", self._subscribe_all(link))

    async def close(self) -> None:
        for task in list(self._background.values()):
            task.cancel()
        await asyncio.gather(*(lane.close() for lane in (self.lane, self._modern_lane) if lane))

    def _lane(self, prepare: Callable[[Link], Coroutine[Any, Any, None]]) -> Lane:
        def open_link(streams: Streams) -> Link:
            return Link(self.name, streams, self._on_change, lambda: self._audience.resident)

        return Lane(self._transports(), open_link, prepare, self._explain, self._timeouts.startup / 1000)

    def _transports(self) -> list[Transport]:
        settings = self.settings
        if self.built_in:
            return [partial(in_process, self.built_in)]
        if not settings.url:
            return [partial(child, self.name, settings, self.stderr_tail)]
        likely = ["sse", "http"] if settings.url.rstrip("/").endswith("/sse") else ["http", "sse"]
        kinds = [settings.type] if settings.type in likely else likely
        return [partial(remote, settings, kind, self._auth, partial(setattr, self, "_status")) for kind in kinds]

    async def _lane_for(self, caller: Caller) -> Lane:
        """A modern client reaches a remote server in its own era, if the server has it. A child runs only once."""
        if (await self.lane.connected()).modern:
            return self.lane
        if self._modern_lane is None:
            self._modern_lane = self._lane(self._try_modern)
        return self._modern_lane if (await self._modern_lane.connected()).capabilities else self.lane

    async def _try_modern(self, link: Link) -> None:
        with suppress(MCPError, DownstreamError, TimeoutError):
            await asyncio.wait_for(link.handshake(modern=True), 3)

    async def _prepare(self, link: Link) -> None:
        try:
            await link.handshake(modern=self.settings.protocol == "modern")
        except MCPError:
            if link.modern or self._status >= 401:
                raise
            await link.handshake(modern=True)
        await self.refresh("tools", link=link)
        if link.closed:
            raise Disconnected
        self._spawn("side listings", self.refresh("prompts", "resources", "resourceTemplates", link=link))
        self._spawn("listen", self._subscribe_all(link))

    async def _subscribe_all(self, link: Link) -> None:
        with suppress(MCPError, DownstreamError):
            if link.modern:
                wanted: Json = {f"{kind}ListChanged": True for kind in ("tools", "prompts", "resources")}
                wanted["resourceSubscriptions"] = list(self._subscriptions)
                await link.send("subscriptions/listen", {"notifications": wanted})
            else:
                for uri in list(self._subscriptions):
                    await link.send("resources/subscribe", {"uri": uri})

    async def side_listings_loaded(self) -> None:
        if task := self._background.get("side listings"):
            await asyncio.wait([task])

    async def _restart_if_hung(self, lane: Lane, link: Link, seconds: float) -> None:
        if not await link.responsive(seconds):
            lane.restart(link)

    def _on_change(self, method: str, params: Json) -> None:
        if method == "notifications/resources/updated":
            self._announce("updated", str(params.get("uri")))
        elif method.endswith("/list_changed"):
            self._stale.add(method.split("/")[1])
            if "relist" not in self._background:
                self._spawn("relist", self._relist())

    async def _relist(self) -> None:
        await self.lane.settled.wait()
        while self._stale:
            changed = self._stale.pop()
            await self.refresh(*(kind for kind in listings.METHODS if listings.capability(kind) == changed))
            self._announce(changed)

    def _announce(self, what: str, uri: str | None = None) -> None:
        for listener in self._audience.listeners:
            listener(self, what, uri)

    def _spawn(self, key: object, work: Coroutine[Any, Any, None]) -> None:
        """Run `work` in the background, in place of the earlier work with that key."""
        if earlier := self._background.get(key):
            earlier.cancel()
        task = self._background[key] = asyncio.create_task(work)
        task.add_done_callback(lambda _: self._background.get(key) is task and self._background.pop(key))

    def _tail(self) -> str:
        return mask_text(f" Its last output: {' | '.join(self.stderr_tail)}") if self.stderr_tail else ""

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        url = self.settings.url
        if isinstance(error, DownstreamError) and not isinstance(error, Disconnected):
            cause = str(error)
        elif not url:
            cause = f"{'it exited' if isinstance(error, Disconnected) else error}. Run its command by hand to see why."
        elif self._status in (401, 403):
            cause = f'it answered {self._status}. Check "headers", or run: {NAME} login {self.name}'
        elif self._status and not url.rstrip("/").endswith(("/mcp", "/sse")):
            cause = f'{url} does not answer as MCP. Its "url" probably ends in /mcp or /sse.'
        else:
            cause = f'{url} failed ({str(error) or type(error).__name__}). Check its "url", and that it is running.'
        return mask_text(f'The server "{self.name}" is unavailable: {cause}') + self._tail()
