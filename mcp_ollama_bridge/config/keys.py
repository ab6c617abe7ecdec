"""Maps the keys that people and other programs write onto ours, and names near misses."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from mcp_ollama_bridge.config.settings import Ollama, ServerSettings, Settings

SYNONYMS: dict[type[BaseModel], dict[str, str]] = {
    Settings: {"servers": "mcp_servers", "contextservers": "mcp_servers"},
    Ollama: {"model": "models", "host": "base_url", "url": "base_url"},
    ServerSettings: {"serverurl": "url", "transport": "type", "transporttype": "type", "disabledtools": "exclude"},
}
# Other programs' keys that resemble ours.
FOREIGN = {"alwaysallow", "enabled", "workspaces", "timeout", "commands", "agents"}
# Ignoring a misspelling of one of these would leave a door open.
SAFETY = {"allowed_paths", "allowed_commands", "path_arguments", "command_arguments", "bound_arguments", "sandbox"}
SAFETY |= {"include", "exclude", "expose", "disabled", "api_keys", "http", "audit"}


@dataclass(frozen=True)
class NearMiss:
    where: tuple[str, ...]
    meant: str
    unsafe: bool

    def __str__(self) -> str:
        if not self.meant:
            return f'empty key "{".".join(self.where)}". Give it a value or remove it.'
        return f'unknown key "{".".join(self.where)}". Did you mean "{self.meant}"?'


def _fold(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).lower()


def models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)


def canonical(data: Any, model: type[BaseModel], misses: list[NearMiss], where: tuple[str, ...] = ()) -> Any:
    """`data` under the field names of `model`. Unknown keys are dropped, and near misses added to `misses`."""
    if not isinstance(data, dict):
        return data
    if model is ServerSettings:
        data = _flatten_zed(data)
    names = {_fold(name): name for name in model.model_fields} | SYNONYMS.get(model, {})
    result: dict[str, Any] = {}
    for key, value in data.items():
        name = names.get(_fold(key))
        if name is None:
            if _fold(key) not in FOREIGN and (close := difflib.get_close_matches(_fold(key), names, 1, 0.8)):
                meant = names[close[0]]
                misses.append(NearMiss((*where, key), model.model_fields[meant].alias or meant, meant in SAFETY))
            continue
        if value is None and name in ("allowed_paths", "allowed_commands", "sandbox"):
            misses.append(NearMiss((*where, key), "", unsafe=True))  # no limit, or nothing allowed?
        annotation = model.model_fields[name].annotation
        if inner := next(models_in(annotation), None):
            if get_origin(annotation) is dict and isinstance(value, dict):
                value = {k: canonical(v, inner, misses, (*where, key, k)) for k, v in value.items()}
            else:
                value = canonical(value, inner, misses, (*where, key))
        if name in result and name in ("exclude", "mcp_servers"):  # two spellings of one list add up
            value = _joined(result[name], value)
        if value is not None:
            result[name] = value
    return result


def _joined(first: Any, second: Any) -> Any:
    if isinstance(first, dict):
        return first | second if isinstance(second, dict) else first
    return [item for part in (first, second) for item in (part if isinstance(part, list) else [part]) if item]


def _flatten_zed(entry: dict[str, Any]) -> dict[str, Any]:
    if isinstance(command := entry.get("command"), dict):
        entry = entry | command | {"command": command.get("path")}
    return entry | {"disabled": True} if entry.get("enabled") is False else entry
