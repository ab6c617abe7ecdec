"""The built-in read-only tools. Their docstrings are what the model reads."""

import base64
import os
import re
from pathlib import Path
from typing import Any

from mcp.server import Server

from mcp_ollama_bridge.workspace.folder import (
    MAX_FILE_BYTES,
    Folder,
    WorkspaceError,
    holds_private_key,
    is_secret,
)
from mcp_ollama_bridge.workspace.serve import serve

IMAGES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".webp": "image/webp"}
MAX_LISTED, MAX_HITS = 2000, 200
STATES = {
    "M": "modified",
    "A": "added",
    "D": "deleted",
    "R": "renamed",
    "C": "copied",
    "T": "modified",
    "U": "conflict",
}


def _lines(lines: list[str], limit: int, empty: str) -> str:
    more = [f"(and {len(lines) - limit} more; narrow the request)"] if len(lines) > limit else []
    return "\n".join(lines[:limit] + more) or empty


class Reader:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def read_file(self, path: str) -> str | dict[str, Any]:
        """Read the contents of a file."""
        data = self._folder.read(path)
        if kind := IMAGES.get(Path(path).suffix.lower()):
            return {"type": "image", "mimeType": kind, "data": base64.b64encode(data).decode()}
        if b"\0" in data[:8192]:
            raise WorkspaceError(f"{path} is binary or UTF-16. If it is text, save it as UTF-8.")
        return data.decode("utf-8-sig", errors="replace")

    def list_directory(self, path: str = ".") -> str:
        """List the files and folders in a directory."""
        folder = self._folder.locate(path)
        if not folder.is_dir():
            raise WorkspaceError(f"{path} is not a folder." if folder.exists() else f"{path} does not exist.")
        names = sorted(entry.name + "/" * entry.is_dir() for entry in os.scandir(folder) if entry.name != ".git")
        return _lines(names, MAX_LISTED, "The folder is empty.")

    def find_files(self, glob: str) -> str:
        """Find files by name or extension, with a glob such as *.py."""
        found = self._folder.files(glob) or [path for path in self._folder.files() if glob.lower() in path.lower()]
        return _lines(found, MAX_LISTED, "No matches found.")

    def search_text(self, text: str, glob: str = "") -> str:
        """Search inside all files for a word or exact text, to find where it is defined or used."""
        if not text:
            raise WorkspaceError("Give the text to search for.")
        needles = {form.encode().lower() for form in (text, text.lower(), text.capitalize(), text.upper())}
        hits: list[str] = []
        for path in self._folder.files(glob):
            hits += self._hits(path, needles)
            if len(hits) > MAX_HITS:
                return "\n".join([*hits[:MAX_HITS], "(there are more; narrow the search)"])
        return "\n".join(hits) or "No matches found."

    def _hits(self, path: str, needles: set[bytes]) -> list[str]:
        try:
            # Unbuffered and unchecked, for speed: only a file with a hit goes through the workspace's rules.
            descriptor = os.open(f"{self._folder.root}/{path}", os.O_RDONLY | getattr(os, "O_NONBLOCK", 0))
            try:
                lowered = os.read(descriptor, min(os.fstat(descriptor).st_size, MAX_FILE_BYTES)).lower()
            finally:
                os.close(descriptor)
            if b"\0" in lowered[:8192] or not any(needle in lowered for needle in needles):
                return []
            data = self._folder.read(path)
        except (OSError, WorkspaceError):
            return []
        hits: list[str] = []
        for number, line in enumerate(data.splitlines(), 1):
            if (at := max(line.lower().find(needle) for needle in needles)) >= 0 and len(hits) <= MAX_HITS:
                hits.append(f"{path}:{number}: {line[max(0, at - 100) : at + 200].decode(errors='ignore').strip()}")
        return hits

    def git_status(self) -> str:
        """Show the current git branch, and which files are modified, staged or untracked."""
        branch, *entries = self._folder.git("-c", "status.relativePaths=true", "status", "-sb", "--", ".").splitlines()
        lines = [f"On branch {branch[3:]}"]
        for entry in entries:
            staged, unstaged, path = entry[0], entry[1], entry[3:]
            state = "untracked" if staged == "?" else STATES.get(unstaged) or STATES.get(staged)
            lines.append(f"{state}{' (staged)' if staged in STATES else ''}: {path}")
        return _lines(lines if entries else [*lines, "Nothing has changed."], MAX_LISTED, "")

    def git_diff(self, path: str = ".", revision: str = "HEAD") -> str:
        """Show the lines added and removed by uncommitted git changes, staged and unstaged, or since a revision."""
        if not re.fullmatch(r"\w[\w./~^@{}-]*", revision):
            raise WorkspaceError(f"{revision!r} is not a revision. Give a commit, a branch or a range.")
        self._folder.git(
            "rev-list", "-1", *(f"{end}^{{commit}}" for end in re.split(r"\.\.\.?", revision) if end), "--"
        )
        options = ("--no-ext-diff", "--no-textconv", "--no-renames", "--relative", "--no-prefix")
        diff = self._folder.git("--literal-pathspecs", "diff", *options, revision, "--", str(self._folder.locate(path)))
        parts = []
        for part in re.split(r"^(?=diff --(?:git|cc) )", diff, flags=re.MULTILINE):
            header = part.partition("\n")[0]
            secret = any(is_secret(word.strip('"')) for word in header.split()[2:]) or self._holds_key(header, part)
            parts.append(f"{header}\n(left out: it may hold secrets)\n" if secret else part)
        return "".join(parts) or "Nothing has changed."

    def _holds_key(self, header: str, part: str) -> bool:
        file = self._folder.root / header.rpartition(" ")[2]
        small = file.is_file() and file.stat().st_size < 2**20
        return holds_private_key(part.encode()) or (small and holds_private_key(file.read_bytes()))

    def git_log(self, count: int = 10, path: str = ".") -> str:
        """Show the git commit history, latest first, with author, date and message."""
        form = "--format=Commit: %h%nAuthor: %an%nDate: %as%nMessage: %s%n"
        place = self._folder.locate(path)
        scope = [] if (place / ".git").exists() else ["--", str(place)]
        return self._folder.git(
            "--literal-pathspecs", "log", "--no-show-signature", f"-n{max(1, min(count, 500))}", form, *scope
        )

    def git_branches(self) -> str:
        """List the git branches."""
        return self._folder.git("branch", "--all")


def workspace_server(folder: Folder) -> Server[Any]:
    r = Reader(folder)
    tools = [r.read_file, r.list_directory, r.find_files, r.search_text, r.git_status, r.git_diff, r.git_log]
    return serve("workspace", [*tools, r.git_branches], [])  # type: ignore[list-item]
