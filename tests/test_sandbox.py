import sys

import pytest
import toolchain

from tests.harness import text

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")]


@pytest.mark.parametrize("network", [False, True])
async def test_a_sandboxed_server_has_only_its_paths_and_no_network(bridge, ollama, network):
    bridge.env["PATH"] += f":{toolchain.service_tools()}"
    (bridge.home / "diary").write_text("private")
    probe = bridge.workspace / "probe.py"
    probe.write_text(f"""
import os, socket
reached = socket.socket().connect_ex(("127.0.0.1", {ollama.port})) == 0
print("diary", os.path.exists("{bridge.home}/diary"), "reached", reached)
open("{bridge.workspace}/made", "w")
""")
    limits = {"sandbox": {"network": network}, "allowedPaths": ["${workspaceFolder}"]}
    bridge.settings["mcpServers"] = {
        "box": {"command": sys.executable, "args": [str(toolchain.ROOT / "examples/command_server.py")], **limits},
        "files": toolchain.official_servers(bridge.workspace)["filesystem"] | limits,
    }
    bridge.settings["mcpServers"]["files"]["env"]["PATH"] += f":{toolchain.service_tools()}"
    async with bridge.connect() as client:
        output = text(await client.call_tool("box__run_command", {"command": f"{sys.executable} {probe}"}))
        assert f"diary False reached {network}" in output
        assert "Falcon" in text(await client.call_tool("files__read_text_file", {"path": "README.md"}))
    assert (bridge.workspace / "made").exists()


def test_without_a_working_sandbox_the_server_does_not_start(bridge):
    fake = bridge.folder / "bwrap"
    fake.write_text("#!/bin/sh\necho 'bwrap: No permissions to create a new namespace' >&2\nexit 1\n")
    fake.chmod(0o755)
    bridge.env["PATH"] = f"{bridge.folder}:{bridge.env['PATH']}"
    bridge.add(sandbox=True)
    done = bridge.run("tools")
    assert "raw__" not in done.stdout
    assert "No permissions" in done.stderr
