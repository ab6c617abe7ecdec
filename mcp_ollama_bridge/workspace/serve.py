"""Turns plain functions into an in-process MCP server."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any

import mcp.types as types
from mcp.server import Server

from mcp_ollama_bridge.workspace.folder import WorkspaceError

Function = Callable[..., str | dict[str, Any]]
TYPES = {str: "string", int: "integer", bool: "boolean"}


def serve(name: str, reading: list[Function], writing: list[Function]) -> Server[Any]:
    """A function's name, docstring and signature describe its tool. It runs in a thread, and gives text or a block."""
    functions = {function.__name__: function for function in reading + writing}

    def describe(function: Function) -> types.Tool:
        parameters = inspect.signature(function).parameters.values()
        schema = {
            "type": "object",
            "properties": {p.name: {"type": TYPES[p.annotation]} for p in parameters},
            "required": [p.name for p in parameters if p.default is p.empty],
            "additionalProperties": False,
        }
        hints = types.ToolAnnotations(read_only_hint=function in reading, open_world_hint=False)
        return types.Tool(name=function.__name__, description=function.__doc__, input_schema=schema, annotations=hints)

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[describe(function) for function in functions.values()])

    async def call_tool(_: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            value = await asyncio.to_thread(functions[params.name], **(params.arguments or {}))
        except (WorkspaceError, OSError) as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        block = {"type": "text", "text": value} if isinstance(value, str) else value
        return types.CallToolResult.model_validate({"content": [block]})

    server: Server[Any] = Server(name, on_list_tools=list_tools, on_call_tool=call_tool)
    server.middleware.clear()
    return server
