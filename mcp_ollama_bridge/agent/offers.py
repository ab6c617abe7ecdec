"""The tools as a model sees them: compact, and without the arguments that the bridge fills in."""

import json
import re
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

from mcp_ollama_bridge.agent.coercion import kinds
from mcp_ollama_bridge.agent.terms import bm25, terms
from mcp_ollama_bridge.agent.types import Json
from mcp_ollama_bridge.catalogue.paths import is_path_key, words_of
from mcp_ollama_bridge.catalogue.tool import Tool
from mcp_ollama_bridge.ollama.model import estimate_tokens
from mcp_ollama_bridge.ollama.schemas import simplify

REPOSITORY_ARGUMENTS = ("repo_path", "repoPath", "repository_path")
# With one of these beside it, a path is a place on some other system.
REMOTE_ARGUMENTS = {"owner", "repo", "repository", "bucket", "url", "host", "project_id", "container"}
WRITING_VERBS = {
    "write",
    "create",
    "delete",
    "remove",
    "append",
    "add",
    "update",
    "edit",
    "move",
    "insert",
    "set",
    "drop",
}
LONGEST_DESCRIPTION = 600


@dataclass(eq=False)
class Offer:
    name: str
    description: str
    schema: Json
    tool: Tool | None = None
    """None for the agent's own tools, which have a `handler`."""
    handler: Callable[..., Awaitable[str]] | None = None
    bound: Json = field(default_factory=dict)

    @property
    def short_name(self) -> str:
        return self.tool.own_name if self.tool else self.name

    @property
    def server(self) -> str:
        return self.tool.server.name if self.tool else ""

    @property
    def parameters(self) -> dict[str, Json]:
        return self.schema.get("properties") or {}

    @property
    def required(self) -> list[str]:
        return self.schema.get("required") or []

    @cached_property
    def name_words(self) -> set[str]:
        return set(words_of(self.short_name))

    @cached_property
    def name_terms(self) -> set[str]:
        return set(terms(self.short_name))

    @cached_property
    def headline_terms(self) -> set[str]:
        return self.name_terms | set(terms(self.summary))

    @property
    def takes_a_glob(self) -> bool:
        return bool(self.tool and "fil" in self.name_terms and {"pattern", "glob"}.intersection(self.required))

    @cached_property
    def commands(self) -> list[str]:
        """What it may run, if that is a closed list."""
        allowed = (self.tool.server.settings.allowed_commands or []) if self.tool else []
        takes_one = bool({"command", "cmd"} & self.parameters.keys()) and "args" not in self.parameters
        return allowed if takes_one and not any(command.endswith("*") for command in allowed) else []

    @property
    def writes(self) -> bool:
        """A guess, for ranking only. What may run is decided by the gate."""
        tool = self.tool
        return tool is not None and not tool.read_only and (tool.annotated or bool(self.name_words & WRITING_VERBS))

    @property
    def harmless(self) -> bool:
        """It may be called on a guess: it changes nothing and sends nothing out."""
        return self.tool is not None and self.tool.read_only and not self.tool.open_world

    @cached_property
    def path_keys(self) -> list[str]:
        """The arguments that name places in the workspace."""
        if not self.tool or self.tool.server.settings.url or self.tool.open_world:
            return []
        if REMOTE_ARGUMENTS & self.tool.parameters.keys():
            return []
        textual = [key for key, rule in self.parameters.items() if "string" in kinds(rule.get("items") or rule)]
        return [key for key in textual if is_path_key(key) and "enum" not in self.parameters[key]]

    @cached_property
    def summary(self) -> str:
        return re.split(r"(?<=[a-z)]{2}[.!])\s|(?<=。)|\n", self.description.strip(), maxsplit=1)[0][:160]

    @cached_property
    def vocabulary(self) -> Counter[str]:
        examples = " ".join(example.prompt for example in self.tool.settings.examples) if self.tool else ""
        arguments = " ".join(f"{key} {rule.get('enum', '')}" for key, rule in self.parameters.items())
        named = terms(self.short_name) * 3 + terms(f"{self.summary} {examples}") * 2
        found = Counter(named + terms(f"{self.server} {self.description} {arguments} {' '.join(self.commands)}"))
        found.pop("show", None)  # every tool shows something, and any request may say so
        return found

    @cached_property
    def definition(self) -> Json:
        """For Ollama's `tools`."""
        examples = self.tool.settings.examples if self.tool else []
        shown = "".join(f"\nExample: {e.prompt} -> {json.dumps(e.arguments, ensure_ascii=False)}" for e in examples)
        parameters = {"type": "object", "properties": self.parameters, "required": self.required}
        function = {"name": self.name, "description": self.description + shown, "parameters": parameters}
        return {"type": "function", "function": function}

    @cached_property
    def tokens(self) -> int:
        return estimate_tokens(json.dumps(self.definition, ensure_ascii=False).replace('"', ""))


@lru_cache(maxsize=2048)
def offer_of(tool: Tool, workspace: Path | None) -> Offer:
    automatic = (
        dict.fromkeys(REPOSITORY_ARGUMENTS, str(workspace)) if workspace and not tool.server.settings.url else {}
    )
    bound = {k: v for k, v in (automatic | tool.server.settings.bound_arguments).items() if k in tool.parameters}
    schema = simplify(tool.schema)
    schema["type"] = "object"
    schema["properties"] = {key: rule for key, rule in schema.get("properties", {}).items() if key not in bound}
    schema["required"] = [key for key in schema.get("required", []) if key not in bound]
    description = " ".join(tool.description.split())
    if len(description) > LONGEST_DESCRIPTION and not tool.settings.description:
        description = description[:LONGEST_DESCRIPTION].rpartition(". ")[0] or description[:LONGEST_DESCRIPTION]
    return Offer(tool.name, description, schema, tool, bound=bound)


def is_deprecated(tool: Tool) -> bool:
    return re.search(r"\bDEPRECATED\b|^\W*[Dd]eprecated", tool.description) is not None


def ranked(offers: list[Offer], query: list[str]) -> list[tuple[Offer, float]]:
    scores = bm25(query, [offer.vocabulary for offer in offers])
    return sorted(zip(offers, scores, strict=True), key=lambda pair: -pair[1])
