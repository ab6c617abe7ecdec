"""What a server offers: fetched page by page, made safe to serve, and saved for the next start."""

import hashlib
import json
import logging
import os
from contextlib import suppress
from pathlib import Path

import platformdirs
from mcp.types import methods
from mcp.types.version import LATEST_HANDSHAKE_VERSION

from mcp_ollama_bridge import NAME
from mcp_ollama_bridge.config.settings import ServerSettings
from mcp_ollama_bridge.downstream.caller import Json
from mcp_ollama_bridge.downstream.link import Link
from mcp_ollama_bridge.telemetry.logs import log

Listings = dict[str, list[Json]]
METHODS = {
    "tools": "tools/list",
    "prompts": "prompts/list",
    "resources": "resources/list",
    "resourceTemplates": "resources/templates/list",
}
MAX_PAGES = 1000


def capability(kind: str) -> str:
    return METHODS[kind].partition("/")[0]


async def fetch(link: Link, kind: str) -> list[Json]:
    items: list[Json] = []
    cursors: list[object] = [None]
    while capability(kind) in link.capabilities and len(cursors) <= MAX_PAGES:
        page = await link.send(METHODS[kind], {"cursor": cursors[-1]} if cursors[-1] else {})
        items += [item for item in page.get(kind) or [] if isinstance(item, dict)]
        if not page.get("nextCursor") or page["nextCursor"] in cursors:
            break
        cursors.append(page["nextCursor"])
    items = [_repaired(item) for item in items] if kind == "tools" else items
    return [item for item in items if _valid(link.name, kind, item)]


def _repaired(tool: Json) -> Json:
    """The tool with an input schema that clients accept, if its own is sloppy."""
    schema = dict(tool["inputSchema"]) if isinstance(tool.get("inputSchema"), dict) else {}
    schema["type"] = "object"
    for key, kind in (("properties", dict), ("required", list)):
        if not isinstance(schema.get(key, kind()), kind):
            del schema[key]
    if "properties" in schema:
        schema["properties"] = {key: {} if rule is True else rule for key, rule in schema["properties"].items()}
    return tool | {"inputSchema": schema}


def _valid(server: str, kind: str, item: Json) -> bool:
    # One invalid item would fail a client's whole listing. An output schema is adapted to the era when served.
    try:
        sample = {key: value for key, value in item.items() if key != "outputSchema"}
        methods.validate_server_result(METHODS[kind], LATEST_HANDSHAKE_VERSION, {kind: [sample]})
    except ValueError:
        log(logging.WARNING, "left out an item that is not valid MCP", server=server, kind=kind, name=item.get("name"))
        return False
    return True


def _file(server: ServerSettings) -> Path:
    identity = server.model_dump_json(include={"command", "args", "env", "cwd", "url", "headers"})
    return platformdirs.user_cache_path(NAME) / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.json"


def saved(server: ServerSettings) -> Listings:
    with suppress(OSError, ValueError):
        return {"tools": list(json.loads(_file(server).read_bytes()))}
    return {}


def save(server: ServerSettings, tools: list[Json]) -> None:
    with suppress(OSError):  # without the file, the next first listing waits a little longer
        file = _file(server)
        file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        draft = file.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(tools), encoding="utf-8")
        draft.replace(file)
