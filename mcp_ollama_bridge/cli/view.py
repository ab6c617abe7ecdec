"""How a run looks in the terminal. Only the answer goes to stdout, and plainly when that is piped."""

import json
import sys
from typing import TYPE_CHECKING, Any

import click

from mcp_ollama_bridge.agent.types import Event
from mcp_ollama_bridge.runs.run import Run, shown
from mcp_ollama_bridge.telemetry.logs import printable

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live


def aside(text: str, **style: Any) -> None:
    click.secho(printable(text), err=True, **style)


class View:
    def __init__(self, as_json: bool) -> None:
        self._as_json, self._text, self._status = as_json, "", ""
        self._rich = sys.stdout.isatty() and not as_json
        self._live: Live | None = None

    def show(self, event: Event) -> None:
        if event.kind == "text":
            self._text += event.text
        elif event.kind == "status":
            self._status = event.text
        else:
            self.pause()
            if event.step and not self._as_json:
                self._text, step = "", shown(event.step)
                arguments = json.dumps(step["arguments"], ensure_ascii=False)
                aside(f"{'✓' if step['ok'] else '✗'} {step['tool']} {arguments} ({step['ms']} ms)", dim=True)
            elif event.kind == "trace":
                aside(event.text, dim=True)
        if self._rich and self._live is None:
            from rich.live import Live

            self._live = Live(get_renderable=self._frame, transient=True, refresh_per_second=8)
            self._live.start()

    def pause(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def finish(self, run: Run, seconds: float) -> None:
        self.pause()
        if self._as_json:
            click.echo(json.dumps(run.result() | {"usage": run.usage()}, indent=2))
            return
        if self._rich:
            from rich.console import Console

            self._text = run.answer
            Console().print(self._frame() if run.answer else "", end="")
        elif run.answer:
            click.echo(printable(run.answer))
        for warning in run.record.warnings:
            aside(f"warning: {warning}", fg="yellow")
        if run.status != "done":
            aside(f"{run.status}: {run.next}", fg="red")
        if run.record.model and run.status != "failed":
            usage, changes = run.record.usage, sum(step.may_have_changed for step in run.record.steps)
            changed = f"{changes} change{'s' * (changes > 1)}" if changes else "nothing changed"
            tokens = f"{usage.prompt_tokens} tokens in, {usage.generated_tokens} out"
            aside(f"{run.record.model} · {seconds:.1f} s · {tokens} · {changed}", dim=True)

    def _frame(self) -> "RenderableType":
        from markdown_it import MarkdownIt
        from rich.markdown import Markdown
        from rich.spinner import Spinner
        from rich.text import Text

        if not self._text:
            return Spinner("dots", Text(printable(self._status), style="dim"))
        # Rich's own parser would swallow what looks like a tag, and turn entities into control characters.
        parser = MarkdownIt(options_update={"html": False}).enable("table").disable("entity")
        markdown = Markdown("", hyperlinks=False)
        markdown.parsed = parser.parse(printable(self._text))
        return markdown
