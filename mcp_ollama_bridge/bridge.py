"""Builds the object graph that the terminal, MCP and REST fronts all drive."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import anyio
from mcp.server import Server

from mcp_ollama_bridge.agent.prompts import Prompts
from mcp_ollama_bridge.catalogue.catalogue import Catalogue
from mcp_ollama_bridge.catalogue.gate import Gate
from mcp_ollama_bridge.catalogue.library import Library
from mcp_ollama_bridge.config.load import Config, state_folder
from mcp_ollama_bridge.config.settings import ConfigError, ServerSettings
from mcp_ollama_bridge.config.variables import needs_workspace, resolve
from mcp_ollama_bridge.downstream.server import Downstream
from mcp_ollama_bridge.ollama.fleet import Fleet
from mcp_ollama_bridge.runs.runs import Runs
from mcp_ollama_bridge.runs.work import Workshop
from mcp_ollama_bridge.telemetry.audit import AuditLog
from mcp_ollama_bridge.telemetry.logs import log
from mcp_ollama_bridge.telemetry.masking import SECRET_NAME, remember
from mcp_ollama_bridge.telemetry.metrics import Metrics
from mcp_ollama_bridge.workspace.folder import Folder
from mcp_ollama_bridge.workspace.output import output_server
from mcp_ollama_bridge.workspace.reading import workspace_server


class Bridge:
    def __init__(self, config: Config, metrics: Metrics, shared: bool) -> None:
        self.config, self.settings = config, config.settings
        settings = self.settings
        remember(settings.ollama.api_key, *settings.http.api_keys.values())
        audit = _audit_log(config, shared)
        self.catalogue = Catalogue(list(settings.mcp_servers))
        self.gate = Gate(self.catalogue, audit, metrics)
        self.library = Library(self.catalogue, self.gate, audit, "client")
        self.fleet = Fleet(settings)
        readable = Library(self.catalogue, self.gate, audit, "agent")
        workshop = Workshop(settings, self.catalogue, self.gate, readable, Prompts(settings.prompt_template))
        self.runs = Runs(workshop, self.fleet, audit, metrics)
        self._warming: asyncio.Task[None] | None = None

    def start(self) -> None:
        """Start the servers that do not depend on the workspace. `use_workspace` starts the rest."""
        for warning in self.config.warnings:
            log(logging.WARNING, warning)
        for name, reason in self.config.broken.items():
            self.catalogue.leave_out(name, reason)
        for name, server in self.settings.mcp_servers.items():
            if not needs_workspace(server):
                self._start(name, server)

    def use_workspace(self, workspace: Path | None) -> None:
        if self.catalogue.workspace is None:
            self.catalogue.workspace = workspace and workspace.resolve()
            for name, server in self.settings.mcp_servers.items():
                if name not in self.catalogue.servers and needs_workspace(server):
                    self._start(name, server)
            if workspace:
                seen = ServerSettings(command="built-in", expose="agent" if self.settings.workspace_tools else "none")
                unseen = ServerSettings(command="built-in", expose="none")
                self.catalogue.own_servers.add(self.add_built_in(workspace_server(Folder(workspace)), seen))
                self.catalogue.own_servers.add(self.add_built_in(output_server(Folder(workspace)), unseen))
        self.catalogue.complete.set()

    def add_built_in(self, server: Server[Any], settings: ServerSettings) -> str:
        name = f"builtin-{server.name}" if server.name in self.settings.mcp_servers else server.name
        self.catalogue.add(Downstream(name, settings, self.settings.timeouts, self.catalogue.audience, server))
        return name

    def warm_up(self) -> None:
        async def later() -> None:
            await asyncio.sleep(1)  # the handshake and the first listing come first
            await self.runs.warm_up()

        if self.settings.ollama.warm_up is not False:
            self._warming = asyncio.create_task(later())

    async def close(self) -> None:
        if self._warming:
            self._warming.cancel()
        await self.runs.close()
        await asyncio.gather(self.fleet.close(), *(server.close() for server in self.catalogue.servers.values()))

    def _start(self, name: str, server: ServerSettings) -> None:
        try:
            server = resolve(server, self.catalogue.workspace, self.config.folder)
        except ConfigError as error:
            self.catalogue.leave_out(name, str(error))
            return
        remember(*(value for key, value in (server.env | server.headers).items() if SECRET_NAME.search(key)))
        auth = None
        if server.url and "authorization" not in map(str.lower, server.headers):
            from mcp_ollama_bridge.downstream.oauth import has_logins, oauth

            auth = oauth(name, server.url, None) if has_logins() else None
        self.catalogue.add(Downstream(name, server, self.settings.timeouts, self.catalogue.audience, auth=auth))


def _audit_log(config: Config, shared: bool) -> AuditLog:
    audit = config.settings.audit
    enabled = (shared or audit.path is not None) if audit.enabled is None else audit.enabled
    path = audit.path or state_folder() / "audit.jsonl"
    try:
        return AuditLog(path if enabled else None, audit.max_bytes, audit.keep)
    except OSError as error:
        raise ConfigError(f'Cannot write the audit log {path}: {error.strerror}. Set "audit.path".') from None


@asynccontextmanager
async def open_bridge(config: Config, metrics: Metrics | None = None, *, shared: bool = False) -> AsyncIterator[Bridge]:
    """`shared` is a bridge with many clients. Call `use_workspace` next, even if there is none."""
    bridge = Bridge(config, metrics or Metrics(), shared)
    try:
        bridge.start()
        yield bridge
    finally:
        with anyio.CancelScope(shield=True):
            await bridge.close()
