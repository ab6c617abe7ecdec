"""`eval`: which of the installed models to use."""

from fnmatch import fnmatchcase

import click

from mcp_ollama_bridge.cli.tools import table
from mcp_ollama_bridge.cli.view import aside
from mcp_ollama_bridge.config.load import Config
from mcp_ollama_bridge.config.settings import Audit, ConfigError
from mcp_ollama_bridge.evaluation.runner import evaluate
from mcp_ollama_bridge.evaluation.tasks import Task
from mcp_ollama_bridge.ollama.errors import OllamaError
from mcp_ollama_bridge.ollama.fleet import Fleet


async def score_models(config: Config, seed: int, only: str, set_aside: bool) -> int:
    def wanted(task: Task) -> bool:
        return fnmatchcase(task.kind, only) and (set_aside or not task.set_aside)

    fleet = Fleet(config.settings)
    try:
        named = [await fleet.model(fleet.hosts[0], name) for name in config.settings.ollama.models]
        models = named or await fleet.ranked(fleet.hosts[0])
    except OllamaError as error:
        aside(f"error: {error}", fg="red")
        return 1
    finally:
        await fleet.close()
    rows: list[tuple[str, ...]] = [("MODEL", "RIGHT", "WRONG AS DONE", "OF THOSE, UNWARNED", "SECONDS", "A TASK")]
    for model in models:
        # The user's own servers stay out: the edit tasks approve whatever is asked.
        ollama = config.settings.ollama.model_copy(update={"models": [model.name]})
        changes = {"ollama": ollama, "mcp_servers": {}, "workspace_tools": True, "audit": Audit()}
        settings, scores = config.settings.model_copy(update=changes), []
        async for score in evaluate(lambda _: settings, seed, wanted):  # noqa: B023 - used within this pass
            scores.append(score)
            aside(f"{'✓' if score.right else '✗'} {model.name} {score.task.kind} ({score.seconds:.1f} s)", dim=True)
        if not scores:
            raise ConfigError(f"No task kind matches {only}. Try 'lookup/*', 'git/*', 'sql/*' or 'edit/*'.")
        right, seconds = sum(score.right for score in scores), sum(score.seconds for score in scores)
        wrong = [score for score in scores if score.wrong_as_done]
        counts = str(len(wrong)), str(sum(not score.warned for score in wrong))
        share = f"{right}/{len(scores)} ({right / len(scores):.0%})"
        rows.append((model.name, share, *counts, f"{seconds:.0f}", f"{seconds / len(scores):.1f}"))
    click.echo(table(rows))
    return 0
