"""Whole uses on the real model, with transcripts: python -m benchmarks.scenes [inspector] [log] [fix] [long]"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anyio

from benchmarks.common import ollama, toolchain
from mcp_ollama_bridge.evaluation.project import Project
from tests.harness import COMMAND, Harness, text
from tests.scripted import ScriptedOllama, call, calls


def inspector(bridge):
    """The MCP Inspector on each transport, with the official filesystem and git servers."""
    root, path = Project(bridge.folder / "shop", seed=0).root, toolchain.node_path()
    servers = {name: entry for name, entry in toolchain.official_servers(root).items() if name in ("filesystem", "git")}
    bridge.settings |= {"workspace": str(root), "workspaceTools": False, "mcpServers": servers}
    bridge.serve()
    variables = [
        f"MCP_OLLAMA_BRIDGE_CONFIG={bridge.folder}/config.json",
        *(f"{name}={bridge.env[name]}" for name in ("OLLAMA_BASE_URL", "OLLAMA_MODEL")),
    ]
    targets = {
        "stdio": [str(Path(sys.executable).with_name("mcp-ollama-bridge")), *(w for v in variables for w in ("-e", v))],
        "sse": [f"{bridge.url}/sse", "--transport", "sse"],
        "http": [f"{bridge.url}/mcp", "--transport", "http"],
    }
    for transport, target in targets.items():
        for prompt in ("What is the first line of README.md?", "Which files are modified?"):
            request = ["--method", "tools/call", "--tool-name", "ask_local_model", "--tool-arg", f"prompt={prompt}"]
            command = [shutil.which("mcp-inspector", path=path), "--cli", *target, *request]
            began = time.monotonic()
            done = subprocess.run(command, env=bridge.env | {"PATH": path}, capture_output=True, text=True, check=True)
            print(f"[{transport}, {time.monotonic() - began:.1f} s] {prompt}")
            print(json.loads(done.stdout)["content"][0]["text"], end="\n\n")


def log(bridge):
    """A fact in a 5 MB log."""
    project = Project(bridge.folder / "shop", seed=4)
    (bridge.workspace / "big.log").write_text(project.log(90_000))

    async def ask():
        async with bridge.connect() as client:
            began, prompt = time.monotonic(), "With which code did the payment gateway refuse?"
            result = await client.call_tool("ask_local_model", {"prompt": prompt, "files": ["big.log"]})
            size = len(text(result)) + len(json.dumps(result.structured_content))
            print(f"{text(result)}\nWanted {project.error_code}; {size} characters, {time.monotonic() - began:.1f} s\n")

    anyio.run(ask)


def fix(bridge):
    """examples/fix: read a file, run the checker, and write a fix after approval."""
    folder = shutil.copytree(toolchain.ROOT / "examples", bridge.folder / "examples") / "fix"
    env = os.environ | {
        "OLLAMA_BASE_URL": bridge.env["OLLAMA_BASE_URL"],
        "PATH": f"{Path(sys.executable).parent}:{toolchain.node_path()}",
    }
    prompt = "Run python check.py and fix server.ini."
    subprocess.run(
        [*COMMAND, "--config", folder / "bridge.json", "ask", "--allow-writes", "--json", prompt], env=env, input=b"y\n"
    )
    subprocess.run([sys.executable, "check.py"], cwd=folder / "project")


def long(bridge):
    """A three-minute run for a client that ends every call at 60 seconds. A scripted model takes the time."""
    slow = ScriptedOllama()
    bridge.env["OLLAMA_BASE_URL"] = slow.url
    slow.script(
        {**calls(call("workspace__read_file", path="README.md")), "seconds": 90}, {"content": "Falcon", "seconds": 90}
    )

    async def ask():
        async with bridge.connect(read_timeout_seconds=60) as client:
            began, request = time.monotonic(), ("ask_local_model", {"prompt": "Title?"})
            while True:
                result = (await client.call_tool(*request)).structured_content
                print(
                    f"{time.monotonic() - began:.0f} s: {request[0]} -> {result['status']} {result.get('answer', '')}"
                )
                if result["status"] != "running":
                    return
                request = "wait_local_model", {"run_id": result["run_id"]}

    anyio.run(ask)


if __name__ == "__main__":
    with ollama() as url:
        for name in sys.argv[1:] or ("inspector", "log", "fix", "long"):
            with tempfile.TemporaryDirectory() as scratch:
                harness = Harness(Path(scratch), url)
                harness.env["OLLAMA_MODEL"] = "big" if name == "long" else toolchain.MODEL
                try:
                    globals()[name](harness)
                finally:
                    harness.close()
