"""BFCL cases served as MCP tools: python -m benchmarks.bfcl FOLDER {native,bridge}

As in BFCL, the calls of the first turn are scored. `native` is the plain loop: schemas passed to Ollama as they are.
An interrupted run carries on where it was.
"""

import json
import random
import re
import sys
from pathlib import Path

import anyio
import httpx

from benchmarks.common import OPTIONS, load, ollama, save, toolchain
from mcp_ollama_bridge.bridge import open_bridge
from mcp_ollama_bridge.config.load import Config
from mcp_ollama_bridge.config.settings import Settings
from mcp_ollama_bridge.downstream.caller import Caller
from mcp_ollama_bridge.runs.request import Ask
from tests.harness import raw

TYPES = {"dict": "object", "float": "number", "tuple": "array"}


def json_schema(node):
    if not isinstance(node, dict):
        return node
    schema = {key: json_schema(value) for key, value in node.items()}
    if isinstance(kind := schema.get("type"), str):
        schema["type"] = TYPES.get(kind, kind)
        if kind == "any":
            del schema["type"]
    return schema


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def plain(name):
    return name.replace(".", "_")


def same(value, accepted):
    """BFCL's comparison: strings without case, spaces and punctuation; objects list their accepted values."""
    if isinstance(value, str) and isinstance(accepted, str):
        return re.sub(r"[ ,./\-_*^]", "", value).lower() == re.sub(r"[ ,./\-_*^]", "", accepted).lower()
    if isinstance(value, list) and isinstance(accepted, list):
        return len(value) == len(accepted) and all(map(same, value, accepted))
    if isinstance(value, dict) and isinstance(accepted, dict):
        return fits(value, accepted)
    return value == accepted


def fits(arguments, accepted):
    return arguments.keys() <= accepted.keys() and all(
        any(same(arguments[key], option) for option in options) if key in arguments else "" in options
        for key, options in accepted.items()
    )


def right(calls, truth):
    if truth is None:
        return not calls
    [(name, accepted)] = truth[0].items()
    return len(calls) == 1 and calls[0][0] == plain(name) and fits(calls[0][1], accepted)


async def native(url, prompt, functions):
    body = {
        "model": toolchain.MODEL,
        "messages": [{"role": "user", "content": prompt}],
        "tools": [{"type": "function", "function": function} for function in functions],
        "options": {**OPTIONS, "num_predict": 160},
        "stream": False,
    }
    async with httpx.AsyncClient(timeout=None) as client:
        message = (await client.post(f"{url}/api/chat", json=body)).json().get("message", {})
    return [(call["function"]["name"], call["function"]["arguments"]) for call in message.get("tool_calls", [])]


async def bridge(url, prompt, functions):
    tools = [{"name": f["name"], "description": f["description"], "inputSchema": f["parameters"]} for f in functions]
    server = raw(tools=[tool | {"annotations": {"readOnlyHint": True}} for tool in tools]) | {"prefix": ""}
    settings = Settings(ollama={"baseUrl": url, "models": [toolchain.MODEL]}, mcpServers={"bfcl": server})
    async with open_bridge(Config(settings)) as core:
        core.use_workspace(None)
        run = core.runs.start(Ask(prompt=prompt), "benchmark")
        # The first call or the first word of an answer settles the case.
        with run.watched(lambda event: event.kind in ("step", "text") and run.cancel(), Caller()):
            await run.paused(None)
        return [(core.catalogue.tools[step.tool].own_name, step.arguments) for step in run.record.steps]


def cases(folder, file, tuning=False):
    """50 seeded cases, as the prompt, the functions and the accepted call; for tuning, 50 others."""
    answers = {row["id"]: row["ground_truth"] for row in read(Path(folder, "multiple.answers.jsonl"))}
    sample = random.Random(0).sample(read(Path(folder, f"{file}.jsonl")), 100)
    for case in sample[50:] if tuning else sample[:50]:
        prompt = "\n".join(message["content"] for message in case["question"][0])
        functions = [
            {**f, "name": plain(f["name"]), "parameters": json_schema(f["parameters"])} for f in case["function"]
        ]
        yield case["id"], prompt, functions, answers.get(case["id"])


def main(folder, loop):
    rows = load(f"bfcl-{loop}")
    with ollama() as url:
        for file in ("multiple", "irrelevance"):
            for name, prompt, functions, truth in cases(folder, file):
                if not any(row["id"] == name for row in rows):
                    calls = anyio.run({"native": native, "bridge": bridge}[loop], url, prompt, functions)
                    rows.append({"id": name, "right": right(calls, truth), "calls": len(calls)})
                    print(rows[-1], flush=True)
                    save(f"bfcl-{loop}", rows)
            scores = [row["right"] for row in rows if row["id"].startswith(file)]
            print(f"{file}: {sum(scores)} of {len(scores)} right")


if __name__ == "__main__":
    main(*sys.argv[1:])
