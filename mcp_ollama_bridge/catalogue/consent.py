"""What one run's model may call, and when the user is asked first."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal

from mcp_ollama_bridge.catalogue.errors import Denied, Refused
from mcp_ollama_bridge.catalogue.names import matches
from mcp_ollama_bridge.catalogue.tool import Tool
from mcp_ollama_bridge.downstream.caller import Json

Decision = Literal["deny", "once", "always"]


@dataclass
class Consent:
    ask: Callable[[str, Json], Awaitable[Decision]]
    allow_writes: bool = False
    globs: list[str] | None = None
    has_local_data: bool = False
    _always: set[str] = field(default_factory=set)
    _asking: asyncio.Lock = field(default_factory=asyncio.Lock)

    def may_choose(self, tool: Tool) -> bool:
        named = self.globs is None or matches(tool.name, self.globs) or matches(tool.own_name, self.globs)
        return named and tool.for_agent and self._may_run(tool)

    def runs_at_once(self, tool: Tool) -> bool:
        return tool.read_only and not (tool.may_leak and self.has_local_data)

    async def obtain(self, tool: Tool, arguments: Json) -> str:
        """Returns the ground on which the call may run, for the audit log, or raises Refused."""
        if not self._may_run(tool):
            raise Refused(f"{tool.name} can change things, and this run has no allow_writes.")
        if self.runs_at_once(tool):
            return "read-only"
        if self.allow_writes and tool.auto_approved:
            return "auto-approved"
        async with self._asking:
            if tool.name in self._always:
                return "approved for the run"
            decision = await self.ask(tool.name, arguments)
            if decision == "deny":
                raise Denied("The user denied this call, so it did not run. Do not repeat it.")
            if decision == "always":
                self._always.add(tool.name)
            return "approved"

    def _may_run(self, tool: Tool) -> bool:
        return tool.read_only or not tool.annotated or self.allow_writes
