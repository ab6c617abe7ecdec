"""The least that an SDK server can be: the yardstick for start-up."""

import anyio
from mcp.server import Server
from mcp.server.stdio import stdio_server


async def main():
    server = Server("bare")
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


anyio.run(main)
