"""The tools of all servers under their published names."""

import asyncio
import difflib
import logging
from collections.abc import Iterable
from pathlib import Path

from mcp_ollama_bridge.catalogue.errors import UnknownName
from mcp_ollama_bridge.catalogue.names import kept, publish
from mcp_ollama_bridge.catalogue.tool import Tool
from mcp_ollama_bridge.downstream.server import Audience, Downstream
from mcp_ollama_bridge.telemetry.logs import log

FIRST_LISTING_SECONDS = 5


class Catalogue:
    def __init__(self, order: list[str]) -> None:
        """`order` names the servers by precedence, which settles clashes whichever starts first."""
        self._order = order
        self.servers: dict[str, Downstream] = {}
        self.unavailable: dict[str, str] = {}
        """Why a server was never started, by its name."""
        self.own_servers: set[str] = set()
        """The names of the servers behind `files` and `output_file`."""
        self.workspace: Path | None = None
        self.complete = asyncio.Event()
        """Set once every server is added; some have to wait for the workspace."""
        self.audience = Audience()
        self.audience.listeners.append(self._on_change)
        self._tools: dict[str, Tool] | None = None
        self._patience: float | None = None

    def add(self, server: Downstream) -> None:
        self.unavailable.pop(server.name, None)
        servers = self.servers | {server.name: server}
        self.servers = {name: servers[name] for name in [*self._order, *servers] if name in servers}
        self._tools = None

    def leave_out(self, name: str, reason: str) -> None:
        self.unavailable[name] = f'The server "{name}" is unavailable: {reason}'
        log(logging.WARNING, self.unavailable[name])

    @property
    def problems(self) -> list[str]:
        return [*self.unavailable.values(), *(s.lane.error for s in self.servers.values() if s.lane.error)]

    @property
    def tools(self) -> dict[str, Tool]:
        if self._tools is None:
            self._tools = {}
            for server in self.servers.values():
                for definition in server.listings.get("tools", []):
                    if kept(server.settings, definition["name"]):
                        name = publish(server.name, server.settings.prefix, definition["name"], self._tools)
                        self._tools[name] = Tool(name, server, definition)
        return self._tools

    async def started(self, servers: Iterable[Downstream] | None = None, seconds: float | None = None) -> None:
        """Wait until each server is up or has failed once."""
        await self.complete.wait()
        chosen = self.servers.values() if servers is None else servers
        starting = [s.lane.settled for s in chosen if not s.lane.error and not s.lane.settled.is_set()]
        try:
            async with asyncio.timeout(seconds):
                for settled in starting:
                    await settled.wait()
        except TimeoutError:
            pass

    async def listed(self) -> None:
        """Wait briefly for servers with no saved tools, since some IDEs never list twice. Listings share it."""
        await self.complete.wait()
        now = asyncio.get_running_loop().time()
        self._patience = self._patience or now + FIRST_LISTING_SECONDS
        if now < self._patience:
            await self.started([s for s in self.servers.values() if not s.listings], self._patience - now)

    async def find(self, name: str) -> Tool:
        """The tool that a client means."""
        if name not in self.tools:
            await self.started()
        tool = self.tools.get(name)
        if tool and tool.for_client:
            return tool
        close = difflib.get_close_matches(name[:99], [n for n, t in self.tools.items() if t.for_client], 3)
        down = [problem for problem in self.problems if f'"{name.partition("__")[0]}"' in problem]
        raise UnknownName(
            " ".join([f"Unknown tool: {name[:99]}.", *(down or [f"Did you mean {n}?" for n in close[:1]])])
        )

    def _on_change(self, server: Downstream, what: str, uri: str | None) -> None:
        if what == "tools":
            self._tools = None
