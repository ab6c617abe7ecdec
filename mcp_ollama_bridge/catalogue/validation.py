"""Checks values against JSON Schemas that others wrote."""

import re
from typing import Any

MAX_DEPTH = 64


def too_deep(value: Any, room: int = MAX_DEPTH) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return items is not None and (room == 0 or any(too_deep(item, room - 1) for item in items))


class Validator:
    def __init__(self, schema: dict[str, Any]) -> None:
        import jsonschema
        import referencing

        kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        self.fault: str | None = None
        """What is wrong with the schema itself. Such a schema accepts anything."""
        try:
            kind.check_schema(schema, format_checker=None)  # type: ignore[call-arg]
        except jsonschema.SchemaError as error:
            self.fault = error.message[:200]
        # An empty registry: a `$ref` to a URL is never fetched.
        self._validator = kind({} if self.fault else schema, registry=referencing.Registry())
        self._best, self._unresolvable = jsonschema.exceptions.best_match, referencing.exceptions.Unresolvable

    def problem(self, value: Any) -> str | None:
        if too_deep(value):
            return f"the value is nested more than {MAX_DEPTH} levels deep"
        try:
            error = self._best(self._validator.iter_errors(value))
        except (self._unresolvable, re.error, RecursionError):
            return None  # beyond what can be checked here; the server has the last word
        if error is None:
            return None
        message = error.message if len(error.message) < 300 else f"{error.message[:150]} … {error.message[-150:]}"
        return f"{'.'.join(map(str, error.absolute_path))}: {message}".removeprefix(": ")
