"""Metrics for Prometheus. Every label value comes from a fixed set or from the catalogue, never from a caller."""

import asyncio
from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily

from mcp_ollama_bridge.bridge import Bridge
from mcp_ollama_bridge.telemetry.metrics import Metrics

ROUTES = {"/mcp", "/sse", "/messages/", "/api/ask", "/api/wait", "/api/approve", "/healthz", "/readyz", "/metrics"}
BUCKETS = (0.005, 0.025, 0.1, 0.5, 2, 10, 30, 120, 600)
MAX_TOOL_LABELS = 2000


class Prometheus(Metrics):
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"bridge_{name}", text, labels, registry=self.registry)

        def histogram(name: str, text: str, label: str) -> Histogram:
            return Histogram(f"bridge_{name}", text, [label], buckets=BUCKETS, registry=self.registry)

        self._requests = cache(counter("http_requests", "HTTP requests.", "route", "code").labels)
        self._request_seconds = cache(histogram("http_seconds", "Time to the response's first byte.", "route").labels)
        self._calls = cache(counter("tool_calls", "Tool calls, direct and by the agent.", "tool", "outcome").labels)
        self._runs = counter("runs", "Runs that have ended.", "status")
        self._tokens = counter("tokens", "Tokens that models read and wrote.", "kind")
        self._stages = histogram("run_stage_seconds", "Time that a run spent in each stage.", "stage")
        self._call_seconds = Histogram(
            "bridge_tool_seconds", "Time of a tool call.", buckets=BUCKETS, registry=self.registry
        )
        self._tools: set[str] = set()
        self.bridge: Bridge | None = None
        self.registry.register(self)

    def request(self, path: str, code: int, seconds: float) -> None:
        route = path if path in ROUTES else "other"
        self._requests(route, code).inc()
        self._request_seconds(route).observe(seconds)

    def tool_call(self, tool: str, outcome: str, seconds: float) -> None:
        if len(self._tools) < MAX_TOOL_LABELS:  # a server may keep inventing tools
            self._tools.add(tool)
        self._calls(tool if tool in self._tools else "other", outcome).inc()
        self._call_seconds.observe(seconds)

    def run(self, status: str, prompt_tokens: int, generated_tokens: int, ms: dict[str, float]) -> None:
        self._runs.labels(status).inc()
        self._tokens.labels("prompt").inc(prompt_tokens)
        self._tokens.labels("generated").inc(generated_tokens)
        for stage, value in ms.items():
            self._stages.labels(stage).observe(value / 1000)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        if (bridge := self.bridge) is None:
            return
        yield GaugeMetricFamily("bridge_queue_depth", "Runs waiting for the model.", bridge.runs.queue.depth)
        yield GaugeMetricFamily("bridge_runs_active", "Runs that have not ended.", len(bridge.runs.active))
        yield GaugeMetricFamily("bridge_tasks", "Asyncio tasks.", len(asyncio.all_tasks()))
        servers = GaugeMetricFamily("bridge_server_up", "Whether a downstream server is connected.", labels=["server"])
        health = {name: server.lane.link is not None for name, server in bridge.catalogue.servers.items()}
        for name, up in (health | dict.fromkeys(bridge.catalogue.unavailable, False)).items():
            servers.add_metric([name], up)
        hosts = GaugeMetricFamily(
            "bridge_ollama_resting", "Whether a host is resting after a failure.", labels=["host"]
        )
        for host in bridge.fleet.hosts:
            hosts.add_metric([host.name], host.resting)
        yield from (servers, hosts)
