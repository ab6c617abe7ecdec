"""Keeps a model to paths that exist."""

import difflib
import os
import re
from functools import cached_property
from pathlib import Path

from mcp_ollama_bridge.workspace.folder import Folder

_CANDIDATE = re.compile(r"[`\"'“「]([^`\"'”」\n]{1,200})[`\"'”」]|([\w./\\~@+-]+)")
_ASCII_PATH = re.compile(r"[A-Za-z0-9_./~@+-]+")
_PATH_SHAPE = re.compile(r"(?:[\w.~-]*/)*[\w-]{2,}(?:\.[\w-]+)*\.[A-Za-z][A-Za-z0-9]{0,4}")
_FOLDER_WORD = r"(?:folder|directory|dir\b|目录|文件夹)"
ENDINGS = {"txt", "md", "json", "yaml", "yml", "toml", "ini", "csv", "html", "css", "py", "js", "ts", "sh", "sql"}
LONGEST_SCANNED = 20_000


class Places:
    def __init__(self, root: Path | None) -> None:
        self.root = root

    @cached_property
    def files(self) -> list[str]:
        return Folder(self.root).files() if self.root else []

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for path in self.files:
            name = path.rpartition("/")[2].lower()
            names.setdefault(name, []).append(path)
        return names

    def exists(self, path: str) -> bool:
        return self.root is not None and os.path.exists(self.root / path)  # noqa: PTH110 - never raises

    def is_folder(self, path: str) -> bool:
        return self.root is not None and os.path.isdir(self.root / path)  # noqa: PTH112

    def relative(self, path: str) -> str:
        return "." if path == str(self.root) else path.removeprefix(f"{self.root}{os.sep}").removeprefix("./")

    def nearest(self, path: str) -> str | None:
        """The one file that a path which does not exist must mean: its name is unique and the folders agree."""
        path = "/" + path.replace("\\", "/").lower().lstrip("/")
        same = self._by_name.get(path.rpartition("/")[2], [])
        close = [file for file in same if path.endswith(f"/{file.lower()}") or f"/{file.lower()}".endswith(path)]
        return max(close, key=len) if len(close) == 1 or (close and path.count("/") > 1) else None

    def suggestions(self, path: str) -> list[str]:
        names = difflib.get_close_matches(Path(path).name.lower(), list(self._by_name)[:20_000], 3, 0.7)
        return [file for name in names for file in self._by_name[name]][:5]

    def named_in(self, text: str) -> tuple[dict[str, str], list[str]]:
        """The paths that exist, each with its spelling in `text`; and what looks like a file but is not there."""
        found: dict[str, str] = {}
        missing: list[str] = []
        text = text[:LONGEST_SCANNED] if self.root else ""
        quoted = [match[1] for match in _CANDIDATE.finditer(text) if match[1]]
        plain = re.findall(r"[\w./\\~@+-]+", re.sub(r"https?://\S+", " ", text))
        for token in dict.fromkeys([*quoted, *plain]):
            # In a script without spaces, a path runs into the words around it.
            spellings = [part.rstrip(".") for part in dict.fromkeys([token, *_ASCII_PATH.findall(token)])]
            for spelling in spellings[:1] if token in quoted else spellings:
                if path := self._resolve(spelling, text):
                    found.setdefault(path, spelling)
                    break
            else:
                shaped = [spelling for spelling in spellings[::-1] if _PATH_SHAPE.fullmatch(spelling)]
                missing += filter(self._could_be_a_file, shaped[:1])
        return found, missing

    def _could_be_a_file(self, spelling: str) -> bool:
        """`db.example.com` and `self.name` have the shape too."""
        ending = spelling.rpartition(".")[2].lower()
        return "/" in spelling or ending in ENDINGS or any(name.endswith(f".{ending}") for name in self._by_name)

    def _resolve(self, spelling: str, text: str) -> str | None:
        path = self.relative(spelling.replace("\\", "/")).rstrip("/")
        if not path or path.startswith(("/", "~")) or ".." in path.split("/"):
            return None
        marked = "/" in spelling or "." in spelling
        if self.is_folder(path):
            word = re.escape(spelling)
            as_place = rf"{word}[`'\"]?\s*{_FOLDER_WORD}|(?:{_FOLDER_WORD}|\bin|\bunder|\binside)\s+[`'\"]?{word}\b"
            return path if marked or re.search(as_place, text, re.IGNORECASE) else None
        if self.exists(path):
            return path if marked or not path.islower() else None
        if path.isupper() and not marked:  # README, CHANGELOG
            return next((f"{path}{end}" for end in (".md", ".rst", ".txt") if self.exists(f"{path}{end}")), None)
        return self.nearest(path) if _PATH_SHAPE.fullmatch(path) else None
