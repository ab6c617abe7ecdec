"""The shared service: keys, limits, REST, metrics and shutdown."""

import json
import signal
import threading

import httpx
import pytest

from tests.harness import wait_until
from tests.scripted import call, calls

KEYS = {"ada": "ada-0123456789", "bo": "bo-0123456789"}
ROUTES = ["/mcp", "/sse", "/messages/", "/api/ask", "/api/wait", "/api/approve", "/metrics", "/nowhere"]
MCP = {"Accept": "application/json, text/event-stream"}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "raw", "version": "1"}}


def user(bridge, name=None):
    return httpx.Client(
        base_url=bridge.url, headers={"Authorization": f"Bearer {KEYS[name]}"} if name else {}, timeout=60
    )


def rpc(method, params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def test_nothing_is_reachable_without_the_owners_key(bridge, ollama):
    bridge.add()
    bridge.settings["http"] = {"apiKeys": KEYS}
    bridge.serve()
    with user(bridge, "ada") as ada, user(bridge, "bo") as bo, user(bridge) as nobody:
        for route in ROUTES:
            for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer"}):
                assert {nobody.request(m, route, headers=headers).status_code for m in ("GET", "POST")} == {401}
        assert [nobody.get(route).status_code for route in ("/healthz", "/readyz")] == [200, 200]

        ollama.script(calls(call("raw__plain")))
        run = ada.post("/api/ask", json={"prompt": "Go."}).json()
        approval = {"run_id": run["run_id"], "action": run["pending"]["action"], "approve": True}
        assert bo.post("/api/wait", json={"run_id": run["run_id"], "cancel": True}).status_code == 404
        assert bo.post("/api/approve", json=approval).status_code == 404
        assert not bridge.ran()
        done = ada.post("/api/approve", json=approval).json()
        assert (done["status"], done["usage"]["generated_tokens"]) == ("done", 18)
        assert bo.post("/api/wait", json={"run_id": run["run_id"]}).status_code == 404
        assert (
            bo.post("/api/ask", json={"prompt": "And?", "conversation_id": done["conversation_id"]}).status_code == 404
        )

        session = MCP | {
            "Mcp-Session-Id": ada.post("/mcp", json=rpc("initialize", HELLO), headers=MCP).headers["mcp-session-id"]
        }
        for method in ("POST", "GET", "DELETE"):
            assert (
                bo.request(method, "/mcp", json=rpc("tools/call", {"name": "raw__pid"}), headers=session).status_code
                == 404
            )
        assert ada.post("/mcp", json=rpc("ping", {}), headers=session).status_code == 200
        with ada.stream("GET", "/sse") as stream:
            lines = stream.iter_lines()
            endpoint = next(line for line in lines if line.startswith("data: ")).removeprefix("data: ")
            assert [c.post(endpoint, json=rpc("ping", {})).status_code for c in (nobody, bo, ada)] == [401, 404, 202]

        metrics = ada.get("/metrics").text
    assert 'bridge_tool_calls_total{outcome="ok",tool="raw__plain"} 1' in metrics
    assert 'bridge_server_up{server="raw"} 1' in metrics
    assert "nowhere" not in metrics
    audit = (bridge.home / ".local/state/mcp-ollama-bridge/audit.jsonl").read_text()
    assert {json.loads(line)["who"] for line in audit.splitlines()} == {"ada"}


def test_hosts_origins_and_limits(bridge):
    limits = {"maxBodyBytes": 1000, "requestsPerMinute": 20, "maxConnections": 1}
    bridge.settings["http"] = {"allowedHosts": ["*.team.example"], "allowedOrigins": ["https://app.example"], **limits}
    bridge.serve()
    with user(bridge) as client:
        for route in [*ROUTES, "/healthz"]:
            assert client.get(route, headers={"Host": "other.example"}).status_code == 421
            for origin in ("https://other.example", "null", "http://localhost.other.example"):
                assert client.get(route, headers={"Origin": origin}).status_code == 403
        listed = client.get("/healthz", headers={"Host": "b.team.example:443", "Origin": "https://app.example"})
        assert listed.headers["access-control-allow-origin"] == "https://app.example"
        assert (
            "access-control-allow-origin"
            not in client.get("/healthz", headers={"Origin": "http://localhost:3"}).headers
        )
        for route in ("/mcp", "/api/ask"):
            assert client.post(route, content=b" " * 1001).status_code == 413
            assert (
                client.post(
                    route, content=iter([b" " * 600] * 2), headers=MCP | {"Content-Type": "application/json"}
                ).status_code
                == 413
            )
        assert client.post("/api/ask", content=b"[" * 900).status_code == 400
        with client.stream("GET", "/sse"):
            assert client.get("/metrics").status_code == 503
        assert 429 in [client.get("/metrics").status_code for _ in range(40)]


@pytest.mark.parametrize("http", [{}, {"apiKeys": {"ci": "${env:UNSET}"}}, {"apiKeys": {"ci": ""}}, {"apiKes": KEYS}])
def test_it_does_not_listen_beyond_loopback_without_keys(bridge, http):
    bridge.settings["http"] = http
    done = bridge.run("serve", "--transport", "http", "--host", "0.0.0.0")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "apiKeys" in done.stderr


def test_rest_streams_steps_and_shutdown_lets_a_run_finish(bridge, ollama):
    bridge.add()
    process, stopping = bridge.serve(), threading.Event()
    ollama.script(calls(call("raw__echo", text="hi")), lambda _: stopping.wait(30) and "It said hi.")
    events = []
    with (
        user(bridge) as client,
        client.stream("POST", "/api/ask", json={"prompt": "Go."}, headers={"Accept": "text/event-stream"}) as stream,
    ):
        for line in filter(None, stream.iter_lines()):
            events.append(line.partition(": ")[2])
            if line == "event: step":
                process.send_signal(signal.SIGTERM)
                wait_until(lambda: client.get("/readyz").status_code == 503)
                assert client.post("/api/ask", json={"prompt": "Late."}).status_code == 503
                stopping.set()
    assert events[::2] == ["run", "status", "step", "text", "result"]
    assert json.loads(events[-1])["answer"] == "It said hi."
    assert process.wait(20) == 0
