"""Whoever a downstream request is made for."""

from collections.abc import Hashable
from typing import Any

from mcp.shared.exceptions import MCPError
from mcp.types import METHOD_NOT_FOUND

Json = dict[str, Any]
CAPABILITY_FOR = {"elicitation/create": "elicitation", "sampling/createMessage": "sampling", "roots/list": "roots"}


class Caller:
    """Receives what a server sends back during a request. As it stands: a caller who cannot be asked anything."""

    modern = False
    """Takes `input_required` results as they are."""
    wants_progress = False
    log_level: str | None = None

    @property
    def client(self) -> Hashable:
        """Equal for the requests of one client."""
        return self

    @property
    def capabilities(self) -> Json:
        return {}

    async def ask(self, method: str, params: Json | None) -> Json:
        if method == "roots/list":
            return {"roots": []}
        raise MCPError(METHOD_NOT_FOUND, f"The client does not support {method}.")

    async def notify(self, method: str, params: Json) -> None:
        pass

    async def progress(self, progress: float, total: float | None, message: str | None) -> None:
        pass
