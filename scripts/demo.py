"""Asks a local model about this repository through MCP, after installing whatever is missing."""

import asyncio
import os
import sys
from contextlib import ExitStack

import toolchain

toolchain.enter_venv("demo")

from mcp import Client, StdioServerParameters  # noqa: E402 - installed by the line above

from mcp_ollama_bridge.config.load import load  # noqa: E402

QUESTION = "What is the first line of README.md?"


async def ask(url: str, question: str) -> int:
    async def show(_: float, __: float | None, message: str | None) -> None:
        toolchain.say(f"  {message}")

    arguments = ["-m", "mcp_ollama_bridge", "--workspace", str(toolchain.ROOT), "--ollama-url", url]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))) as client:
        toolchain.say(f"ask_local_model: {question}")
        result = await client.call_tool("ask_local_model", {"prompt": question}, progress_callback=show)
        while (state := result.structured_content)["status"] == "running":
            result = await client.call_tool("wait_local_model", {"run_id": state["run_id"]}, progress_callback=show)
    print(result.content[0].text)
    return int(state["status"] != "done")


with ExitStack() as stack:
    address = load().settings.ollama.base_url[0]
    if not [name for name in toolchain.installed_models(address) or [] if "embed" not in name and "cloud" not in name]:
        toolchain.say(f"No Ollama with a model at {address}, so a private one is used, from {toolchain.CACHE}.")
        address, _ = stack.enter_context(toolchain.ollama_server())
        toolchain.ensure_model(address, toolchain.MODEL)
    sys.exit(asyncio.run(ask(address, " ".join(sys.argv[1:]) or QUESTION)))
