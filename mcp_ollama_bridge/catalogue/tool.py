"""A downstream tool with the user's settings applied."""

from functools import cached_property
from typing import Any

from mcp_ollama_bridge.catalogue.names import matches
from mcp_ollama_bridge.catalogue.validation import Validator
from mcp_ollama_bridge.config.settings import ToolSettings
from mcp_ollama_bridge.downstream.caller import Json
from mcp_ollama_bridge.downstream.server import Downstream


class Tool:
    def __init__(self, name: str, server: Downstream, definition: Json) -> None:
        self.name, self.server = name, server
        self.own_name: str = definition["name"]
        self.schema: Json = definition["inputSchema"]
        self.settings = server.settings.tools.get(self.own_name) or ToolSettings()
        self.description: str = self.settings.description or definition.get("description") or ""
        self.published = definition | {"name": name}
        if self.settings.description:
            self.published["description"] = self.description

        hints = {key: value for key, value in (definition.get("annotations") or {}).items() if key.endswith("Hint")}
        vouched = matches(self.own_name, server.settings.read_only)
        self.read_only = vouched or hints.get("readOnlyHint") is True
        self.annotated = bool(hints)
        self.open_world = hints.get("openWorldHint") is True
        self.may_leak = self.open_world and not vouched
        self.auto_approved = matches(self.own_name, server.settings.auto_approve)
        self.for_agent = server.settings.expose in ("both", "agent")
        self.for_client = server.settings.expose in ("both", "client")

    @cached_property
    def validator(self) -> Validator:
        return Validator(self.schema)

    @property
    def parameters(self) -> dict[str, Any]:
        return self.schema.get("properties") or {}
