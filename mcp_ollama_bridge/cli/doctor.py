"""`doctor`: checks each link from Ollama to a tool call."""

import json
import logging
import sys
import time

import click
from mcp.server import Server

from mcp_ollama_bridge.agent.native import TOOLS_SHARE
from mcp_ollama_bridge.agent.offers import offer_of
from mcp_ollama_bridge.bridge import Bridge
from mcp_ollama_bridge.cli.local import local_bridge
from mcp_ollama_bridge.config.load import Config
from mcp_ollama_bridge.config.settings import ServerSettings
from mcp_ollama_bridge.ollama.errors import ModelMissing, OllamaError
from mcp_ollama_bridge.ollama.fleet import SUGGESTED_MODEL
from mcp_ollama_bridge.ollama.host import Host
from mcp_ollama_bridge.ollama.model import Model
from mcp_ollama_bridge.runs.request import Ask
from mcp_ollama_bridge.server.peer import LOCAL
from mcp_ollama_bridge.telemetry.logs import printable
from mcp_ollama_bridge.telemetry.masking import mask_text
from mcp_ollama_bridge.workspace.serve import serve

IDE_TOOL_LIMITS = {"Cursor": 80, "Windsurf": 100, "VS Code": 128}
COLOURS = {"ok": "green", "note": "yellow", "FAIL": "red"}


class Report:
    failed = False

    def __call__(self, verdict: str, text: str) -> None:
        self.failed |= verdict == "FAIL"
        click.echo(f"{click.style(verdict.ljust(4), fg=COLOURS[verdict])}  {printable(mask_text(text))}")


async def examine(config: Config) -> int:
    report = Report()
    if config.settings.log_level != "DEBUG":
        logging.disable(logging.WARNING)  # each warning has its line in the report
    for warning in config.warnings:
        report("note", warning)
    async with local_bridge(config) as bridge:
        if workspace := bridge.catalogue.workspace:
            report("ok", f"Workspace: {workspace}")
        else:
            report("note", "No workspace, so no built-in tools and no `files`. Pass --workspace DIR.")
        models = [model for host in bridge.fleet.hosts for model in await _models(bridge, host, report)]
        await bridge.catalogue.started()
        _servers(bridge, report)
        for model in models[:1]:
            _catalogue_size(bridge, model, report)
            await _round_trip(bridge, report)
    return int(report.failed)


async def _models(bridge: Bridge, host: Host, report: Report) -> list[Model]:
    try:
        report("ok", f"Ollama {(await host.query('/api/version')).get('version')} at {host.name}")
    except OllamaError as error:
        report("FAIL", str(error))
        return []
    models, ollama = [], bridge.settings.ollama
    names: list[str | None] = [*ollama.models] or [None]
    for name in dict.fromkeys([*names, *ollama.aliases.values()]):
        try:
            try:
                model = await bridge.fleet.model(host, name)
            except ModelMissing:
                wanted = ollama.aliases.get(name or "", name) or SUGGESTED_MODEL
                if not (sys.stdin.isatty() and click.confirm(f"The model {wanted} is missing. Pull it now?")):
                    raise
                await _pull(host, wanted)
                model = await bridge.fleet.model(host, wanted)
        except OllamaError as error:
            report("FAIL", str(error))
            continue
        models.append(model)
        can = ", ".join(model.capabilities)
        report("ok", f"Model {model.name}: {model.billions:g}B parameters, context {model.context}, {can}")
    return models


async def _pull(host: Host, name: str) -> None:
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn(), TimeRemainingColumn()
    with Progress(*columns) as progress:
        task = progress.add_task(name, total=None)
        async for chunk in host.stream("/api/pull", {"model": name}):
            status = printable(str(chunk.get("status")))
            progress.update(task, description=status, total=chunk.get("total"), completed=chunk.get("completed"))


def _servers(bridge: Bridge, report: Report) -> None:
    catalogue = bridge.catalogue
    for problem in catalogue.problems:
        report("FAIL", problem)
    for name, server in catalogue.servers.items():
        tools = [tool for tool in catalogue.tools.values() if tool.server is server]
        if server.lane.error or server.built_in:
            continue
        tail = f". Its last output: {server.stderr_tail[-1]}" if server.stderr_tail else ""
        report("ok", f'Server "{name}": {len(tools)} tools{tail}')
        asking = [tool for tool in tools if tool.for_agent and (tool.may_leak or not tool.read_only)]
        if asking:
            likely = [t.own_name for t in asking if not t.annotated and not offer_of(t, catalogue.workspace).writes]
            advice = f' If these only read, add "readOnly": {json.dumps(likely)}' if likely else ""
            report("note", f"These will ask for approval: {', '.join(tool.own_name for tool in asking)}.{advice}")
    count = 3 + sum(tool.for_client for tool in catalogue.tools.values())
    if over := [f"{ide} ({limit})" for ide, limit in IDE_TOOL_LIMITS.items() if count > limit]:
        report(
            "note",
            f'The IDE sees {count} tools, over the limit of {", ".join(over)}. Set "expose": "agent" on some servers.',
        )
    else:
        report("ok", f"The IDE sees {count} tools, within the limits of {', '.join(IDE_TOOL_LIMITS)}")


def _catalogue_size(bridge: Bridge, model: Model, report: Report) -> None:
    tools = [tool for tool in bridge.catalogue.tools.values() if tool.for_agent]
    tokens = sum(offer_of(tool, bridge.catalogue.workspace).tokens for tool in tools)
    text = f"The model's {len(tools)} tools take about {tokens} of {model.context} tokens"
    if tokens > model.context * TOOLS_SHARE and not model.small:
        report("note", f'{text}, so it gets a shortlist. Raise num_ctx or use "include" to show it all.')
    else:
        report("ok", text)


def _probe() -> Server[object]:
    def get_time(city: str) -> str:
        """Get the current time in a city."""
        return time.strftime("%H:%M")

    return serve("doctor", [get_time], [])


async def _round_trip(bridge: Bridge, report: Report) -> None:
    name = bridge.add_built_in(_probe(), ServerSettings(command="built-in", expose="agent"))
    began = time.monotonic()
    run = bridge.runs.start(Ask(prompt="Get the current time in Oslo.", tools=[f"{name}__*"]), LOCAL)
    await run.paused(None)
    if run.status == "done" and any(step.ok for step in run.record.steps):
        stages = ", ".join(f"{stage} {ms / 1000:.1f} s" for stage, ms in run.usage()["ms"].items() if ms >= 50)
        report("ok", f"A real tool call and its answer took {time.monotonic() - began:.1f} s ({stages})")
    else:
        report("FAIL", run.next or f"{run.record.model} answered without calling the test tool. Use a larger model.")
