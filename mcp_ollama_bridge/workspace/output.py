"""The write behind `output_file`. No model is offered it."""

import hashlib
import os
import secrets
from pathlib import Path
from typing import Any

from mcp.server import Server

from mcp_ollama_bridge.workspace.folder import Folder, WorkspaceError
from mcp_ollama_bridge.workspace.serve import serve


def fingerprint(file: Path) -> str:
    if file.is_dir():
        raise WorkspaceError(f"{file} is a folder. Name a file.")
    return hashlib.sha256(file.read_bytes()).hexdigest()[:16] if file.exists() else "nothing"


def output_server(folder: Folder) -> Server[Any]:
    def write_file(path: str, replaces: str, content: str) -> str:
        """Write a file in one step, if it still has the fingerprint `replaces`."""
        file = folder.locate(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f".{secrets.token_hex(8)}.tmp")
        try:
            with draft.open("xb") as stream:
                stream.write(content.encode())
                stream.flush()
                os.fsync(stream.fileno())
            if fingerprint(file) != replaces:
                raise WorkspaceError(f"{path} changed while the model was working, so it was not overwritten.")
            if file.exists():
                draft.chmod(file.stat().st_mode)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
        return f"Wrote {len(content.splitlines())} lines ({len(content)} characters) to {path}."

    return serve("output", [], [write_file])
