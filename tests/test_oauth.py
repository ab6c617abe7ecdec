import subprocess
import sys
from pathlib import Path

import toolchain

from tests.harness import answers, wait_until


def test_login_stores_private_tokens_that_later_runs_use(bridge):
    port = toolchain.free_port()
    bridge.processes.append(subprocess.Popen([sys.executable, Path(__file__).with_name("oauth_server.py"), str(port)]))
    wait_until(lambda: answers(f"http://127.0.0.1:{port}/"), 60)
    bridge.settings["mcpServers"] = {"club": {"url": f"http://127.0.0.1:{port}/mcp"}}
    assert "login club" in bridge.run("tools").stderr

    browser = bridge.folder / "browser"
    browser.write_text(f"#!{sys.executable}\nimport sys, urllib.request\nurllib.request.urlopen(sys.argv[1])\n")
    browser.chmod(0o755)
    bridge.env["BROWSER"] = f"{browser} %s &"
    login = bridge.run("login", "club")
    assert login.returncode == 0, login.stderr
    del bridge.env["BROWSER"]
    assert "club__members_only" in bridge.run("tools").stdout
    stored = list((bridge.home / ".local/state/mcp-ollama-bridge/oauth").rglob("*"))
    assert stored
    assert not [path for path in stored if path.stat().st_mode & 0o077]
