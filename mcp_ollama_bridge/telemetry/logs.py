"""Structured logs on stderr: JSON Lines, or `key=value` lines for a person."""

import json
import logging
import sys
from datetime import UTC, datetime
from typing import Any

from mcp_ollama_bridge.telemetry.masking import mask

_logger = logging.getLogger("mcp_ollama_bridge")


def log(level: int, event: str, **fields: Any) -> None:
    _logger.log(level, "%s", event, extra={"fields": fields})


def debugging() -> bool:
    return _logger.isEnabledFor(logging.DEBUG)


def printable(text: str) -> str:
    """Text from a model or a tool, with whatever could steer a terminal or hide text made visible."""
    return "".join(
        c if c.isprintable() or c in "\n\t\u3000\u200d" else ascii(c)[1:-1] for c in text.replace("\r\n", "\n")
    )


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        fields = {"event": record.getMessage(), **getattr(record, "fields", {})}
        if record.exc_info:
            fields["error"] = self.formatException(record.exc_info)
        fields, level = mask(fields, 50_000), record.levelname.lower()
        if self._as_json:
            time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
            return json.dumps({"time": time, "level": level, **fields}, default=str)
        event = fields.pop("event").replace("\n", " ")
        pairs = (f"{key}={json.dumps(value, ensure_ascii=False, default=str)}" for key, value in fields.items())
        return printable(" ".join([f"{level}: {event}", *pairs]))


def configure(level: str, as_json: bool) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(as_json))
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    _logger.setLevel(level)
    # What goes wrong in a downstream transport is reported once, by the server's supervisor.
    logging.getLogger("mcp.client").setLevel(logging.WARNING if level == "DEBUG" else logging.CRITICAL)
