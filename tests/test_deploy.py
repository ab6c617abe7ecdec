"""The files in deploy/, with the real programs that read them."""

import os
import shutil
import subprocess
import sys

import httpx
import pytest
import toolchain

from mcp_ollama_bridge.config.load import load
from tests.harness import answers, ask, text, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these are Linux services")
DEPLOY, KEY = toolchain.ROOT / "deploy", "team-0123456789"


def program(name):
    tools = toolchain.service_tools()
    return shutil.which(name, path=f"{tools.parent / 'sbin'}:{tools}")


def output(*command, **env):
    done = subprocess.run(command, capture_output=True, text=True, cwd=DEPLOY, env=os.environ | env)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
def test_the_alert_rules():
    assert "SUCCESS" in output("promtool", "test", "rules", "alerts.test.yaml")


def test_the_manifests_validate(isolated, monkeypatch, tmp_path):
    assert "kind: NetworkPolicy" in output(program("kubectl"), "kustomize", "kubernetes")
    assert "internal: true" in output(program("docker-compose"), "config", BRIDGE_API_KEY=KEY, PROJECT=str(tmp_path))
    monkeypatch.setenv("BRIDGE_API_KEY", KEY)
    for file in DEPLOY.rglob("*.json"):
        config = load(file, {("workspace",): tmp_path})
        assert (config.settings.http.api_keys, config.warnings, config.broken) == ({"team": KEY}, [], {})


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_the_unit_verifies(tmp_path):
    unit = tmp_path / "mcp-ollama-bridge.service"
    unit.write_text((DEPLOY / unit.name).read_text().replace("/opt/bridge", sys.prefix))
    assert unit.name not in output("systemd-analyze", "verify", unit)


def test_prometheus_scrapes_the_bridge(bridge):
    bridge.settings["http"] = {"apiKeys": {"prometheus": KEY}}
    bridge.serve()
    shutil.copy(DEPLOY / "alerts.yaml", bridge.folder)
    (bridge.folder / "bridge.key").write_text(KEY)
    config = (DEPLOY / "prometheus.yaml").read_text().replace("127.0.0.1:8765", bridge.url[7:]).replace("15s", "1s")
    (bridge.folder / "prometheus.yml").write_text(config)
    address = f"127.0.0.1:{toolchain.free_port()}"
    command = [program("prometheus"), f"--web.listen-address={address}"]
    bridge.processes.append(subprocess.Popen(command, cwd=bridge.folder, stderr=subprocess.DEVNULL))
    query = f"http://{address}/api/v1/query?query=bridge_server_up"
    assert wait_until(lambda: (reply := answers(query)) and '"server":"workspace"' in reply.text, 60)


@pytest.mark.anyio
async def test_both_transports_work_through_nginx(bridge, ollama):
    bridge.add()
    bridge.settings["http"] = {"apiKeys": {"team": KEY}}
    bridge.serve()
    port, snippet = (
        toolchain.free_port(),
        (DEPLOY / "nginx.conf").read_text().replace("http://127.0.0.1:8765", bridge.url),
    )
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (bridge.folder / "nginx.conf").write_text(
        f"user root root; daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}\n"
        f"http {{ access_log off; {scratch} server {{ listen 127.0.0.1:{port};\n{snippet}}} }}"
    )
    bridge.processes.append(
        subprocess.Popen([program("nginx"), "-e", "stderr", "-p", bridge.folder, "-c", "nginx.conf"])
    )
    url = f"http://127.0.0.1:{port}"
    wait_until(lambda: answers(f"{url}/healthz"))
    assert httpx.get(f"{url}/sse").status_code == 401
    for wire in [("sse", "legacy"), ("http", "legacy"), ("http", "modern")]:
        progress = []

        async def note(done, *_, progress=progress):
            progress.append(done)

        async with bridge.connect(*wire, key=KEY, url=url) as client:
            assert len(text(await client.call_tool("raw__echo", {"text": "x" * 2_000_000}))) == 2_000_000
            await client.call_tool("raw__nap", {"seconds": 0.2, "progress": True}, progress_callback=note)
            assert progress
            assert (await ask(client))["status"] == "done"
