"""`install`: adds the bridge to an IDE's configuration."""

import codecs
import difflib
import json
import os
import shutil
import sys
import time
from pathlib import Path
from typing import Any

import click

from mcp_ollama_bridge import NAME
from mcp_ollama_bridge.cli.clients import Client
from mcp_ollama_bridge.config.editing import with_value
from mcp_ollama_bridge.config.files import parse_json, read_text
from mcp_ollama_bridge.config.settings import ConfigError
from mcp_ollama_bridge.telemetry.logs import printable
from mcp_ollama_bridge.telemetry.masking import mask_text

ENTRY = "ollama-bridge"  # short, since some IDEs count it towards the length of each tool's name


def install_into(client: Client, options: dict[str, str], project: bool, dry_run: bool) -> int:
    options = {
        k: str(Path(v).expanduser().absolute()) if k in ("config", "workspace") else v for k, v in options.items()
    }
    folder = Path(options.get("workspace") or Path.cwd())
    if project and client.project_file is None:
        raise ConfigError(f"{client.name} has no project settings. Leave out --project, and pass --workspace DIR.")
    file = (folder / client.project_file if project and client.project_file else client.user_file()).resolve()
    launcher = Path(sys.executable).with_name(NAME + (".exe" if os.name == "nt" else ""))
    command = [str(launcher)] if launcher.exists() else [sys.executable, "-P", "-m", "mcp_ollama_bridge"]
    # In its user file, VS Code fails on the variable whenever no folder is open; it sends roots instead.
    variable = client.workspace_variable if project or client.key != "servers" else None
    if workspace := variable or (str(folder) if project and client.project_file != ".mcp.json" else None):
        options.setdefault("workspace", workspace)
    flags = [word for name, value in sorted(options.items()) for word in (f"--{name.replace('_', '-')}", value)]
    entry = {**client.extra, "command": command[0], "args": [*command[1:], *flags]}
    try:
        old = read_text(file) if file.exists() else ""
        new = _with_entry(
            old,
            client.key,
            entry,
            keep_arguments=options.keys() <= {"workspace"} and options.get("workspace") == workspace,
        )
        if new != old and not dry_run:
            _replace(file, new)
    except (ConfigError, ValueError, OSError, RecursionError) as error:
        click.echo(f"{file} was left as it is: {str(error).rstrip('.')}. Add this to it by hand:", err=True)
        click.echo(json.dumps({client.key: {ENTRY: entry}}, indent=2))
        return 1
    if new == old:
        click.echo(f"{file} already has the bridge.")
    elif dry_run:
        diff = difflib.unified_diff(old.splitlines(), new.splitlines(), str(file), str(file), lineterm="", n=0)
        click.echo(printable(mask_text("\n".join(diff))))
    else:
        click.echo(f"Added the bridge to {file}. Restart {client.name}, and run `{NAME} doctor` to check the rest.")
    return 0


def _with_entry(text: str, key: str, entry: dict[str, Any], keep_arguments: bool) -> str:
    """An entry that is there keeps its other keys, and its arguments unless new ones were asked for."""
    for name, value in entry.items():
        existing: Any = parse_json(text)
        for step in (key, ENTRY):
            existing = existing.get(step) if isinstance(existing, dict) else None
        if not isinstance(existing, dict):
            return with_value(text, [key, ENTRY], entry)
        if name == "command" and Path(str(existing.get(name))).name != Path(value).name:
            keep_arguments = False
        if existing.get(name) != value and not (name == "args" and keep_arguments and name in existing):
            text = with_value(text, [key, ENTRY, name], value)
    return text


def _replace(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft, mark = file.with_name(f".{file.name}.{os.getpid()}"), b""
    draft.touch(0o600)
    try:
        if file.exists():
            mark = codecs.BOM_UTF8 if file.read_bytes().startswith(codecs.BOM_UTF8) else b""
            shutil.copymode(file, draft)
            shutil.copy2(file, file.with_name(f"{file.name}.{time.strftime('%Y%m%d-%H%M%S')}.bak"))
        draft.write_bytes(mark + text.encode())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
