"""The official servers and the official conformance suite, directly and through the bridge."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import AsyncExitStack

import mcp.types as types
import pytest
import toolchain
from mcp import Client, StdioServerParameters

from mcp_ollama_bridge.evaluation.project import Project
from tests.harness import answers, wait_until


async def refuse(*_):
    return types.ErrorData(code=types.INVALID_REQUEST, message="Not here.")


def dump(model):
    data = model.model_dump(by_alias=True, exclude_none=True, exclude={"ttl_ms", "cache_scope", "result_type"})
    return {key: value for key, value in data.items() if value != {}}


@pytest.mark.anyio
@pytest.mark.parametrize("transport", ["stdio", "sse", "http"])
async def test_listings_and_results_equal_the_direct_ones(bridge, transport):
    root = Project(bridge.folder / "shop", seed=0).root
    servers = bridge.settings["mcpServers"] = toolchain.official_servers(root)
    (root / "memory.jsonl").write_text(
        json.dumps({"type": "entity", "name": "雪", "entityType": "t", "observations": []})
    )
    cases = {
        "filesystem": [
            ("read_text_file", {"path": f"{root}/docs/办公室.md"}),
            ("read_text_file", {"path": f"{root}/no"}),
        ],
        "git": [("git_log", {"repo_path": str(root)}), ("git_diff_unstaged", {"repo_path": str(root)})],
        "sqlite": [("read_query", {"query": "SELECT * FROM products"}), ("read_query", {"query": "SELECT nonsense"})],
        "memory": [("read_graph", {})],
        "everything": [
            ("get-tiny-image", {}),
            ("get-structured-content", {"location": "Chicago"}),
            ("get-resource-links", {}),
            ("get-annotated-message", {"messageType": "error"}),
        ],
    }
    # Some servers list more tools to a client that can be asked things, as the bridge can.
    able = {"sampling_callback": refuse, "elicitation_callback": refuse, "list_roots_callback": refuse}
    async with AsyncExitStack() as stack:
        bridged = await stack.enter_async_context(bridge.connect(transport))
        for name, entry in servers.items():
            direct = await stack.enter_async_context(Client(StdioServerParameters(**entry), mode="legacy", **able))
            for tool, arguments in cases[name]:
                assert dump(await bridged.call_tool(f"{name}__{tool}", arguments)) == dump(
                    await direct.call_tool(tool, arguments)
                )
            for kind in ("tools", "prompts", "resources", "resource_templates"):
                if getattr(direct.server_capabilities, kind.replace("_templates", "s")) and (name, kind) != (
                    "sqlite",
                    "resource_templates",
                ):
                    own, ours = [
                        [dump(item) for item in getattr(await getattr(c, f"list_{kind}")(), kind)]
                        for c in (direct, bridged)
                    ]
                    if kind in ("tools", "prompts"):
                        ours = [
                            item | {"name": item["name"].partition("__")[2]}
                            for item in ours
                            if item["name"].startswith(f"{name}__")
                        ]
                    assert [item for item in ours if kind in ("tools", "prompts") or item in own] == own
            for resource in (
                (await direct.list_resources()).resources[:2] if direct.server_capabilities.resources else []
            ):
                assert dump(await bridged.read_resource(resource.uri)) == dump(await direct.read_resource(resource.uri))


def passing_scenarios(url, version, folder):
    path = toolchain.node_path()
    command = [
        shutil.which("conformance", path=path),
        "server",
        "--url",
        url,
        "--suite",
        "all",
        "--spec-version",
        version,
    ]
    output = subprocess.run(command, env={"PATH": path}, cwd=folder, capture_output=True, text=True).stdout
    return set(re.findall(r"^✓ (\S+): \d+ passed, 0 failed", output, re.MULTILINE)), output


@pytest.mark.parametrize(("version", "count"), [("2025-11-25", 33), ("2026-07-28", 40)])
def test_conformance(bridge, version, count):
    port = toolchain.free_port()
    command = [sys.executable, "-m", "mcp_everything_server", "--port", str(port), "--log-level", "CRITICAL"]
    bridge.processes.append(
        subprocess.Popen(
            command, cwd=toolchain.everything_server(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
    )
    wait_until(lambda: answers(f"http://127.0.0.1:{port}/"), 60)
    bridge.settings["mcpServers"] = {"fixture": {"url": f"http://127.0.0.1:{port}/mcp", "prefix": ""}}
    bridge.serve()
    direct, _ = passing_scenarios(f"http://127.0.0.1:{port}/mcp", version, bridge.folder)
    bridged, output = passing_scenarios(f"{bridge.url}/mcp", version, bridge.folder)
    assert len(direct) == count
    assert direct - bridged == set(), output[-4000:]
