"""The audit log: JSON Lines that several bridges can append to at once."""

import logging
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from mcp_ollama_bridge.telemetry.logs import log
from mcp_ollama_bridge.telemetry.masking import mask

FORMAT = 1
LONGEST_VALUE = 2000


class AuditLog:
    """Records nothing if `path` is None. `record` raises OSError, so that an unrecorded call does not run."""

    def __init__(self, path: Path | None, max_bytes: int, keep: int) -> None:
        self._path, self._max_bytes, self._keep = path, max_bytes, keep
        if path:
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._append(path, b"")
            path.chmod(0o600)
            with path.open("rb") as file:
                file.seek(max(0, path.stat().st_size - 1))
                if file.read(1) not in (b"", b"\n"):  # a crash or a full disk tore the last line
                    self._append(path, b"\n")

    def record(self, event: str, **fields: Any) -> None:
        if self._path is None:
            return
        line = {"v": FORMAT, "time": datetime.now(UTC), "event": event, **mask(fields, LONGEST_VALUE)}
        if self._append(self._path, to_json(line) + b"\n") > self._max_bytes:
            self._rotate(self._path)

    def note(self, event: str, **fields: Any) -> None:
        """Record what can no longer be stopped: a failure to write is logged, and the result is not lost over it."""
        try:
            self.record(event, **fields)
        except OSError as error:
            log(logging.ERROR, "cannot write the audit log", error=str(error))

    @staticmethod
    def _append(path: Path, line: bytes) -> int:
        # One unbuffered write in append mode: lines of several processes do not mix, and a kill loses none.
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            if os.write(descriptor, line) < len(line):
                raise OSError(f"the disk of {path} is full")
            return os.lseek(descriptor, 0, os.SEEK_CUR)
        finally:
            os.close(descriptor)

    def _rotate(self, path: Path) -> None:
        from filelock import FileLock

        with FileLock(f"{path}.lock", mode=0o600):
            if not path.exists() or path.stat().st_size <= self._max_bytes:
                return  # another bridge just did it
            for age in range(self._keep, 0, -1):
                older = Path(f"{path}.{age - 1}") if age > 1 else path
                if older.exists():
                    older.replace(f"{path}.{age}")
