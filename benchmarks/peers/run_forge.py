"""forge-guardrails on MCP servers: one prompt a line on stdin, one answer a line on stdout, both as JSON."""

import asyncio
import json
import sys
from contextlib import AsyncExitStack
from pathlib import Path

from forge import ContextManager, OllamaClient, TieredCompact, ToolDef, ToolSpec, Workflow, WorkflowRunner
from forge.errors import ForgeError
from forge.tools.respond import respond_tool
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


def tool_def(session, tool):
    async def call(**arguments):
        result = await session.call_tool(tool.name, {k: v for k, v in arguments.items() if v is not None})
        text = "\n".join(block.text for block in result.content if block.type == "text")
        if result.isError:
            raise RuntimeError(text)
        return text

    return ToolDef(spec=ToolSpec.from_json_schema(tool.name, tool.description, tool.inputSchema), callable=call)


async def main(config, url, model, cap):
    async with AsyncExitStack() as stack:
        tools = {"respond": respond_tool()}
        for entry in json.loads(Path(config).read_text())["mcpServers"].values():
            streams = await stack.enter_async_context(stdio_client(StdioServerParameters(**entry)))
            session = await stack.enter_async_context(ClientSession(*streams))
            await session.initialize()
            tools |= {tool.name: tool_def(session, tool) for tool in (await session.list_tools()).tools}
        system = "You are a helpful assistant. Use the available tools to answer the user."
        workflow = Workflow("tasks", "Answer the user.", tools, [], "respond", system)
        client = OllamaClient(model, url, temperature=0, timeout=float(cap))
        client.set_num_ctx(8192)
        while line := await asyncio.to_thread(sys.stdin.readline):
            runner = WorkflowRunner(client, ContextManager(strategy=TieredCompact(keep_recent=2), budget_tokens=8192))
            try:
                answer = await asyncio.wait_for(runner.run(workflow, json.loads(line)), float(cap))
                reply = {"status": "done", "answer": str(answer)}
            except (ForgeError, TimeoutError) as error:
                reply = {"status": type(error).__name__, "answer": ""}
            print(json.dumps(reply), flush=True)


asyncio.run(main(*sys.argv[1:]))
