"""Prompts, resources and completion, under the same filters and path policy as tools."""

import asyncio
from contextlib import suppress
from typing import Literal

from mcp.shared.exceptions import MCPError
from mcp.shared.uri_template import InvalidUriTemplate, UriTemplate

from mcp_ollama_bridge.catalogue.catalogue import FIRST_LISTING_SECONDS, Catalogue
from mcp_ollama_bridge.catalogue.errors import Refused, UnknownName
from mcp_ollama_bridge.catalogue.gate import Gate, Origin
from mcp_ollama_bridge.catalogue.names import kept, publish
from mcp_ollama_bridge.downstream.caller import Json
from mcp_ollama_bridge.downstream.listings import capability
from mcp_ollama_bridge.downstream.server import Downstream
from mcp_ollama_bridge.telemetry.audit import AuditLog

KEYS = {"prompts": "name", "resources": "uri", "resourceTemplates": "uriTemplate"}


class Library:
    def __init__(self, catalogue: Catalogue, gate: Gate, audit: AuditLog, reader: Literal["client", "agent"]) -> None:
        self._catalogue, self._gate, self._audit, self._reader = catalogue, gate, audit, reader

    @property
    def _servers(self) -> list[Downstream]:
        return [s for s in self._catalogue.servers.values() if s.settings.expose in ("both", self._reader)]

    async def listing(self, kind: str) -> list[Json]:
        await self.loaded()
        # A server that announces no changes is asked afresh.
        quiet = [s for s in self._servers if not (s.capabilities.get(capability(kind)) or {}).get("listChanged")]
        await asyncio.gather(*(server.refresh(kind) for server in quiet if capability(kind) in server.capabilities))
        return [item | {KEYS[kind]: key} for key, (_, item) in self.index(kind).items()]

    def index(self, kind: str) -> dict[str, tuple[Downstream, Json]]:
        """Prompts get the server's prefix. URIs stay as they are, since results link to them, unless two clash."""
        index: dict[str, tuple[Downstream, Json]] = {}
        for server in self._servers:
            for item in server.listings.get(kind, []):
                key = item[KEYS[kind]]
                if not kept(server.settings, item["name"], key) or (
                    kind == "resources" and not self._allows(server, key)
                ):
                    continue
                if kind == "prompts":
                    key = publish(server.name, server.settings.prefix, key, index)
                index[f"{server.name}+{key}" if key in index else key] = server, item
        return index

    async def get_prompt(self, params: Json, origin: Origin) -> Json:
        server, item = await self._find("prompts", params["name"])
        arguments = self._gate.admit(server, params.get("arguments") or {})
        self._audit.note("prompt", who=origin.identity, name=params["name"], arguments=arguments)
        params = params | {"name": item["name"], "arguments": arguments}
        return await server.request("prompts/get", params, origin.caller, repeatable=True)

    async def complete(self, params: Json, origin: Origin) -> Json:
        reference, argument = params["ref"], params["argument"]
        if "name" in reference:
            server, item = await self._find("prompts", reference["name"])
            reference = reference | {"name": item["name"]}
        else:
            await self.loaded()
            is_template = reference["uri"] in self.index("resourceTemplates")
            kind = "resourceTemplates" if is_template else "resources"
            server, item = await self._find(kind, reference["uri"])
            reference = reference | {"uri": item[KEYS[kind]]}
        if "completions" not in server.capabilities:
            return {"completion": {"values": []}}
        result = await server.request(
            "completion/complete", params | {"ref": reference}, origin.caller, repeatable=True
        )
        offered = result["completion"]["values"]
        values = [value for value in offered if self._admits(server, {argument["name"]: value})]
        return result if values == offered else {"completion": {"values": values}}

    async def read(self, params: Json, origin: Origin) -> Json:
        self._audit.note("resource", who=origin.identity, run=origin.run_id, uri=params["uri"])
        *others, last = await self.owners(params["uri"])
        for server, uri in others:
            with suppress(MCPError):
                return await server.request("resources/read", params | {"uri": uri}, origin.caller, repeatable=True)
        return await last[0].request("resources/read", params | {"uri": last[1]}, origin.caller, repeatable=True)

    async def owners(self, uri: str) -> list[tuple[Downstream, str]]:
        """The servers that may have this resource, each with its own URI for it. Raises Refused if there is none."""
        await self.loaded()
        if found := self.index("resources").get(uri):
            return [(found[0], found[1]["uri"])]
        name, plus, rest = uri.partition("+")
        candidates = [(s, rest) for s in self._servers if plus and s.name == name]
        # A result may link to a resource that is not listed.
        candidates = candidates or [(s, uri) for s in self._servers if "resources" in s.capabilities]
        named = [(server, own, _names(server, own)) for server, own in candidates]
        named = [entry for entry in named if entry[2]] or named
        owners = [(s, own) for s, own, names in named if kept(s.settings, own, *names) and self._allows(s, own)]
        if not owners:
            raise UnknownName(f"Unknown resource, or one outside the allowed paths: {uri[:200]}")
        return owners

    async def _find(self, kind: str, key: str) -> tuple[Downstream, Json]:
        await self.loaded()
        if found := self.index(kind).get(key):
            return found
        raise UnknownName(f"Unknown {capability(kind).removesuffix('s')}: {key[:200]}")

    async def loaded(self, seconds: float = FIRST_LISTING_SECONDS) -> None:
        await self._catalogue.started(self._servers, seconds)
        for server in self._servers:
            await server.side_listings_loaded()

    def _allows(self, server: Downstream, uri: str) -> bool:
        return self._admits(server, {"uri": uri})

    def _admits(self, server: Downstream, arguments: Json) -> bool:
        try:
            self._gate.admit(server, arguments)
        except Refused:
            return False
        return True


def _names(server: Downstream, uri: str) -> list[str]:
    """The names by which the server's listings know this URI."""
    names = [item["name"] for item in server.listings.get("resources", []) if item["uri"] == uri]
    for item in server.listings.get("resourceTemplates", []):
        with suppress(InvalidUriTemplate):
            if UriTemplate.parse(item["uriTemplate"]).match(uri) is not None:
                names += [item["name"], item["uriTemplate"]]
    return names
