"""What the calling model reads: the three tools' definitions, and results as text."""

import json
from typing import Any

from mcp_ollama_bridge.bridge import Bridge
from mcp_ollama_bridge.downstream.caller import Json
from mcp_ollama_bridge.runs.request import Approve, Arguments, Ask, Wait

ASK = """Hand a task to a free, private local model that has its own tools. Only its short answer comes back, so bulk \
text stays out of your context.
Use it for: looking up facts in files, logs, git or databases; summarising or extracting from large files; drafting \
boilerplate, tests or docs straight to disk (output_file).
Do not use it for: hard reasoning, design, subtle edits, or what one quick call of your own answers. It is slower and \
weaker than you, so give it one concrete task and check `warnings`.
Pass paths in `files` instead of reading them first. It changes nothing without allow_writes and the user's approval. \
If the status is running, call wait_local_model."""
WAIT = "Wait for a run of ask_local_model whose status is running, or cancel it."
APPROVE = (
    "Pass on the user's decision for a run whose status is needs_approval. Approving runs the action: never decide in "
    "the user's place."
)


def _schema(model: type[Arguments]) -> Json:
    schema: dict[str, Any] = model.model_json_schema()
    kept = ("type", "items", "description")
    properties = {name: {k: v for k, v in rule.items() if k in kept} for name, rule in schema["properties"].items()}
    return {"type": "object", "properties": properties, "required": schema["required"]}


class OwnTools:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._schemas: list[Json] = []

    def definitions(self) -> list[Json]:
        self._schemas = self._schemas or [_schema(model) for model in (Ask, Wait, Approve)]
        servers = [s.name for s in self._bridge.catalogue.servers.values() if s.settings.expose in ("both", "agent")]
        lists = {"Its servers": servers, "Model aliases": list(self._bridge.settings.ollama.aliases)}
        facts = "".join(
            f"\n{label}: {', '.join(names).encode()[:550].decode(errors='ignore')}"
            for label, names in lists.items()
            if names
        )
        tools = (
            ("ask_local_model", ASK + facts, {"readOnlyHint": False}),
            ("wait_local_model", WAIT, {"readOnlyHint": True}),
            ("approve_local_action", APPROVE, {"readOnlyHint": False, "destructiveHint": True}),
        )
        return [
            {"name": name, "description": text, "inputSchema": schema, "annotations": hints}
            for (name, text, hints), schema in zip(tools, self._schemas, strict=True)
        ]


def as_text(result: Json) -> str:
    """Everything in `result`, for clients that show their model the text alone."""

    def calls(steps: list[Json]) -> str:
        return "; ".join(
            f"{s['tool']} {json.dumps(s['arguments'], ensure_ascii=False)}{'' if s['ok'] else ' failed'}" for s in steps
        )

    lines = [result["answer"], ""] if result.get("answer") else []
    lines += [f"{result['status']}: {result['next']}"] if "next" in result else []
    lines += [f"action: {result['pending']['action']}"] if "pending" in result else []
    lines += [f"Warning: {warning}" for warning in result.get("warnings", [])]
    reads = [step for step in result.get("steps", []) if step not in result["changes"]]
    lines += [f"Steps: {calls(reads)}"] if reads else []
    if "changes" in result:
        lines.append(f"Changes: {calls(result['changes'])}" if result["changes"] else "Nothing was changed.")
    ended = "conversation_id" in result
    ids = ("conversation_id", "model") if ended else ("run_id",)
    lines.append(" ".join(f"{key}={result[key]}" for key in ids if result.get(key)))
    return "\n".join(lines).strip()
