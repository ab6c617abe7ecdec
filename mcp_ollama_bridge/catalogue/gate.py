"""The one path of every tool call: validation, policy, consent, audit, and only then the server."""

import asyncio
import itertools
import os
import time
from collections.abc import Callable
from dataclasses import dataclass

from mcp.shared.exceptions import MCPError

from mcp_ollama_bridge.catalogue.catalogue import Catalogue
from mcp_ollama_bridge.catalogue.commands import check_command, commands_in
from mcp_ollama_bridge.catalogue.consent import Consent
from mcp_ollama_bridge.catalogue.errors import Denied, Refused
from mcp_ollama_bridge.catalogue.paths import PathGuard
from mcp_ollama_bridge.catalogue.tool import Tool
from mcp_ollama_bridge.downstream.caller import Caller, Json
from mcp_ollama_bridge.downstream.errors import DownstreamError
from mcp_ollama_bridge.downstream.server import Downstream
from mcp_ollama_bridge.telemetry.audit import AuditLog
from mcp_ollama_bridge.telemetry.metrics import Metrics


@dataclass(frozen=True)
class Origin:
    """Who a call is for. Only a run has `consent`: the IDE confirms direct calls itself."""

    identity: str
    caller: Caller
    run_id: str | None = None
    consent: Consent | None = None


class Gate:
    def __init__(self, catalogue: Catalogue, audit: AuditLog, metrics: Metrics) -> None:
        self._catalogue, self._audit, self._metrics = catalogue, audit, metrics
        self._ids = (f"{os.getpid()}-{number}" for number in itertools.count(1))

    def admit(self, server: Downstream, arguments: Json) -> Json:
        """The arguments as they may be sent, by the server's path and command policy. Raises Refused."""
        settings = server.settings
        if settings.allowed_commands is not None:
            for words in commands_in(arguments, settings.command_arguments):
                check_command(words, settings.allowed_commands)
        if settings.allowed_paths is not None:
            return PathGuard(settings, self._catalogue.workspace).confine(arguments)
        return arguments

    async def call(
        self, tool: Tool, arguments: Json, origin: Origin, extra: Json | None = None,
        on_send: Callable[[], None] | None = None,
    ) -> Json:  # fmt: skip
        """Raises Refused before the call runs; DownstreamError or MCPError once it may have."""
        record = {"who": origin.identity, "run": origin.run_id, "call": next(self._ids), "tool": tool.name}
        try:
            if problem := tool.validator.problem(arguments):
                raise Refused(f"Invalid arguments for {tool.name}: {problem}.")
            arguments = self.admit(tool.server, arguments)
            decision = await origin.consent.obtain(tool, arguments) if origin.consent else "direct"
            if decision == "approved":
                self.admit(tool.server, arguments)  # a link may have been moved while the user was deciding
        except Refused as error:
            outcome = "denied" if isinstance(error, Denied) else "refused"
            self._audit.note("call", **record, arguments=arguments, decision=outcome, reason=str(error))
            self._metrics.tool_call(tool.name, outcome, 0)
            raise
        try:
            self._audit.record("call", **record, arguments=arguments, decision=decision)
        except OSError as error:
            raise Refused(f"The call did not run, because the audit log cannot be written: {error}.") from None

        began, ok, summary = time.perf_counter(), False, None
        try:
            if on_send:
                on_send()
            params = {**(extra or {}), "name": tool.own_name, "arguments": arguments}
            result = await tool.server.request(
                "tools/call", params, origin.caller,
                repeatable=tool.read_only, seconds=tool.settings.timeout, schema=tool.schema,
            )  # fmt: skip
            ok, summary = not result.get("isError"), result.get("content")
            if origin.consent and not tool.open_world:
                origin.consent.has_local_data = True
            return result
        except (DownstreamError, MCPError, asyncio.CancelledError) as error:
            summary = str(error) if isinstance(error, Exception) else "cancelled"
            raise
        finally:
            seconds = time.perf_counter() - began
            self._metrics.tool_call(tool.name, "ok" if ok else "error", seconds)
            self._audit.note("result", **record, ok=ok, ms=round(seconds * 1000, 1), result=summary)
