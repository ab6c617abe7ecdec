"""FastMCP as a proxy on one lasting connection, its fastest set-up: run_fastmcp.py PORT|stdio COMMAND..."""

import asyncio
import sys

from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy


async def main(port, command, *args):
    async with Client(StdioTransport(command, list(args))) as client:
        options = (
            {"transport": "stdio"} if port == "stdio" else {"transport": "http", "host": "127.0.0.1", "port": int(port)}
        )
        await create_proxy(client).run_async(show_banner=False, log_level="ERROR", **options)


asyncio.run(main(*sys.argv[1:]))
