"""Runs one command, with no shell. Put it behind the bridge with `allowedCommands`: it has no policy of its own."""

import shlex
import subprocess

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("commands")


@server.tool(annotations=ToolAnnotations(read_only_hint=False))
def run_command(command: str) -> str:
    """Run a command, such as a checker or the tests, and show its output."""
    done = subprocess.run(shlex.split(command), capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=120)
    return f"{done.stdout}{done.stderr}exit status {done.returncode}"


if __name__ == "__main__":
    server.run()
