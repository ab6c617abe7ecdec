"""`config`: the effective settings and their schema."""

import json
import re

from mcp_ollama_bridge.config.load import Config, leaves, spell
from mcp_ollama_bridge.config.settings import Settings
from mcp_ollama_bridge.telemetry.logs import printable
from mcp_ollama_bridge.telemetry.masking import MASK, SECRET_NAME, mask


def json_schema() -> str:
    return json.dumps(
        {"$schema": "https://json-schema.org/draft/2020-12/schema", **Settings.model_json_schema()}, indent=2
    )


def describe(config: Config) -> str:
    lines = []
    for key, value in leaves(config.settings.model_dump(mode="json")):
        source = next((s for known, s in reversed(config.sources.items()) if key[: len(known)] == known), "default")
        if key[0] == "mcp_servers" and len(key) > 1 and source == "default":
            continue
        # Any variable or header may be a secret, whatever its name; a reference to one is not.
        if value and (SECRET_NAME.search(key[-1]) or {"env", "headers", "api_keys"} & set(key[:-1])):
            value = value if re.fullmatch(r"(Bearer )?\$\{(env:)?\w+\}", str(value)) else MASK
        elif key[-1] == "args":
            value = [
                MASK if flag.startswith("-") and SECRET_NAME.search(flag) else arg
                for flag, arg in zip(["", *value], value, strict=False)
            ]
        lines.append(f"{spell(key)} = {json.dumps(mask(value, 10_000), ensure_ascii=False)}  # {source}")
    lines += [f"# {warning}" for warning in config.warnings]
    return printable("\n".join(lines + [f'# The server "{name}": {why}' for name, why in config.broken.items()]))
