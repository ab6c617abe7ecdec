"""The bridge for a command in the terminal."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from mcp_ollama_bridge.bridge import Bridge, open_bridge
from mcp_ollama_bridge.config.load import Config, inferred_workspace, named_workspace


@asynccontextmanager
async def local_bridge(config: Config) -> AsyncIterator[Bridge]:
    async with open_bridge(config) as bridge:
        bridge.use_workspace(named_workspace(config) or inferred_workspace(Path.cwd()))
        yield bridge
