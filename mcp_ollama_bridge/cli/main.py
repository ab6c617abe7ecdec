"""The command line."""

import functools
import gc
import sys
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mcp_ollama_bridge import NAME, __version__
from mcp_ollama_bridge.cli.clients import CLIENTS

if TYPE_CHECKING:
    from mcp_ollama_bridge.config.load import Config

OVERRIDES = {
    "model": ("ollama", "models"),
    "ollama_url": ("ollama", "base_url"),
    "workspace": ("workspace",),
    "log_level": ("log_level",),
    "host": ("http", "host"),
    "port": ("http", "port"),
}


def _remember(context: click.Context, parameter: click.Parameter, value: object) -> None:
    if value is not None:
        context.meta[f"option.{parameter.name}"] = value


def setting(*names: str, **attributes: Any) -> Callable[[Any], Any]:
    """An option that goes into the settings, whether it comes before or after the command."""
    return click.option(*names, expose_value=False, callback=_remember, **attributes)


def shared_options(command: Any) -> Any:
    options = (
        setting("--log-level", metavar="LEVEL", help="DEBUG shows prompts, raw replies and MCP messages."),
        setting("--workspace", metavar="DIR", type=click.Path(), help="The project folder."),
        setting("--ollama-url", metavar="URL", help="Where Ollama listens."),
        setting("--model", metavar="NAME", help="The model; by default the best installed one."),
        setting("--config", metavar="FILE", type=click.Path(), help="A JSON or YAML file, such as an IDE's mcp.json."),
    )
    return functools.reduce(lambda decorated, option: option(decorated), options, command)


def given() -> dict[str, Any]:
    meta = click.get_current_context().meta
    return {key.removeprefix("option."): value for key, value in meta.items() if key.startswith("option.")}


def configured(*, serving: bool = False) -> "Config":
    from mcp_ollama_bridge.config.load import load
    from mcp_ollama_bridge.telemetry.logs import configure

    options = given()
    file = options.pop("config", None)
    config = load(Path(file) if file else None, {OVERRIDES[name]: value for name, value in options.items()})
    configure(config.settings.log_level, as_json=serving and not sys.stderr.isatty())
    return config


def run(work: Coroutine[Any, Any, int | None]) -> None:
    if sys.platform == "win32":
        import asyncio as runner
    else:
        import uvloop as runner
    gc.freeze()  # what was imported lives for ever; collecting over it only costs time
    gc.enable()
    sys.exit(runner.run(work))


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name=NAME)
@shared_options
@click.pass_context
def cli(context: click.Context) -> None:
    """An MCP server that hands tasks to a local Ollama model. With no command, it serves on stdio."""
    if context.invoked_subcommand is None:
        context.invoke(serve)


@cli.command()
@click.option(
    "--transport", type=click.Choice(["stdio", "http", "sse"]), default="stdio", help="http and sse are the same."
)
@setting("--host", metavar="HOST", help="The address to listen on.")
@setting("--port", type=int, help="The port to listen on.")
@shared_options
def serve(transport: str) -> None:
    """Serve MCP on stdio, or MCP and REST over HTTP."""
    config = configured(serving=True)
    if transport == "stdio":
        from mcp_ollama_bridge.server.stdio import serve_stdio

        run(serve_stdio(config))
    else:
        from mcp_ollama_bridge.server.http import serve_http

        run(serve_http(config))


@cli.command()
@click.argument("prompt", nargs=-1)
@click.option("--file", "files", metavar="PATH", multiple=True, help="A file or glob to read; may be repeated.")
@click.option("--tool", "tools", metavar="GLOB", multiple=True, help="Narrow the model's tools; may be repeated.")
@click.option("--allow-writes", is_flag=True, help="Let the model propose changes; you approve each.")
@click.option("--output-file", metavar="PATH", help="Write the answer to this workspace file.")
@click.option("--json", "as_json", is_flag=True, help="Print the whole result as JSON.")
@click.option("--trace", is_flag=True, help="Show each prompt, raw reply and timing.")
@shared_options
def ask(
    prompt: tuple[str, ...], files: tuple[str, ...], tools: tuple[str, ...], as_json: bool, trace: bool, **more: Any
) -> None:
    """Ask the local model. With no PROMPT, chat."""
    from mcp_ollama_bridge.cli.ask import converse

    run(converse(configured(), " ".join(prompt), {"files": list(files), "tools": list(tools), **more}, as_json, trace))


@cli.command()
@shared_options
def tools() -> None:
    """List the tools, and who sees each."""
    from mcp_ollama_bridge.cli.tools import list_tools

    run(list_tools(configured()))


@cli.command()
@shared_options
def doctor() -> None:
    """Check the whole chain, with a remedy for each failure."""
    from mcp_ollama_bridge.cli.doctor import examine

    run(examine(configured()))


@cli.command()
@click.option("--schema", is_flag=True, help="Print the JSON Schema of the file instead.")
@shared_options
def config(schema: bool) -> None:
    """Show the effective settings, each with its source."""
    from mcp_ollama_bridge.cli.config import describe, json_schema

    click.echo(json_schema() if schema else describe(configured()))


@cli.command()
@click.argument("client", type=click.Choice(list(CLIENTS), case_sensitive=False))
@click.option("--project", is_flag=True, help="For this project only, instead of for the user.")
@click.option("--dry-run", is_flag=True, help="Show the change and write nothing.")
@shared_options
def install(client: str, project: bool, dry_run: bool) -> None:
    """Add the bridge to an IDE's configuration."""
    from mcp_ollama_bridge.cli.install import install_into

    sys.exit(install_into(CLIENTS[client], given(), project, dry_run))


@cli.command()
@click.argument("server")
@shared_options
def login(server: str) -> None:
    """Log in to a downstream SERVER that uses OAuth."""
    from mcp_ollama_bridge.cli.login import log_in

    run(log_in(configured(), server))


@cli.command("eval")
@click.option("--seed", default=0, help="Varies the generated project.")
@click.option("--only", metavar="GLOB", default="*", help="The task kinds to run, such as 'git/*'.")
@click.option("--set-aside", is_flag=True, help="Also run the third of the tasks that is kept out of tuning.")
@shared_options
def evaluate(seed: int, only: str, set_aside: bool) -> None:
    """Score the installed models, or --model, on the bundled tasks."""
    from mcp_ollama_bridge.cli.score import score_models

    run(score_models(configured(), seed, only, set_aside))


def main() -> None:
    gc.disable()  # until the imports are done
    try:
        cli(prog_name=NAME)
    except Exception as error:
        from mcp_ollama_bridge.config.settings import ConfigError
        from mcp_ollama_bridge.telemetry.logs import printable

        if not isinstance(error, ConfigError):
            raise
        click.echo(f"error: {printable(str(error))}", err=True)
        sys.exit(2)
