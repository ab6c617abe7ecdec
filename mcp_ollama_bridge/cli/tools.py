"""`tools`: the catalogue."""

import click

from mcp_ollama_bridge.cli.local import local_bridge
from mcp_ollama_bridge.config.load import Config
from mcp_ollama_bridge.telemetry.logs import printable


def table(rows: list[tuple[str, ...]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return printable("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))


async def list_tools(config: Config) -> int:
    async with local_bridge(config) as bridge:
        await bridge.catalogue.started()
        rows: list[tuple[str, ...]] = [("NAME", "SERVER", "ACCESS", "SEEN BY")]
        for tool in bridge.catalogue.tools.values():
            if (tool.for_agent or tool.for_client) and not tool.server.lane.error:
                access = "read-only" if tool.read_only else "writes" if tool.annotated else "unknown"
                rows.append((tool.name, tool.server.name, access, tool.server.settings.expose))
        click.echo(table(rows))
        return int(bool(bridge.catalogue.problems))
