"""`login`: OAuth for a downstream server."""

import asyncio
import webbrowser
from pathlib import Path

import click

from mcp_ollama_bridge.config.load import Config
from mcp_ollama_bridge.config.settings import ConfigError, Timeouts
from mcp_ollama_bridge.config.variables import resolve
from mcp_ollama_bridge.downstream.oauth import oauth
from mcp_ollama_bridge.downstream.server import Audience, Downstream
from mcp_ollama_bridge.telemetry.logs import printable

LOGIN_MILLISECONDS = 300_000


async def log_in(config: Config, name: str) -> int:
    remote = {name: server for name, server in config.settings.mcp_servers.items() if server.url}
    if name not in remote:
        raise ConfigError(f'"{name}" is not a server with a "url". Those are: {", ".join(remote) or "none"}.')

    async def open_url(url: str) -> None:
        click.echo(f"Log in at: {printable(url)}", err=True)
        await asyncio.to_thread(webbrowser.open, url)

    settings = resolve(remote[name], config.settings.workspace or Path.cwd(), config.folder)
    auth = oauth(name, settings.url or "", open_url)
    server = Downstream(name, settings, Timeouts(startup=LOGIN_MILLISECONDS), Audience(), auth=auth)
    try:
        await server.lane.settled.wait()
        if server.lane.error:  # already logged, with its remedy
            return 1
        click.echo(f"Logged in to {name}, which has {len(server.listings.get('tools', []))} tools. Restart the bridge.")
        return 0
    finally:
        await server.close()
