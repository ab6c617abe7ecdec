"""OAuth for downstream servers. Only `login` opens a browser; a serving bridge uses and refreshes stored tokens."""

from collections.abc import Awaitable, Callable

import httpx2
from mcp.client.oauth import BrowserAuth, FileOAuthStore

from mcp_ollama_bridge import NAME
from mcp_ollama_bridge.config.load import state_folder
from mcp_ollama_bridge.downstream.errors import DownstreamError

OpenUrl = Callable[[str], Awaitable[object]]


def has_logins() -> bool:
    return (state_folder() / "oauth").is_dir()


def oauth(name: str, url: str, open_url: OpenUrl | None) -> httpx2.Auth:
    async def refuse(_: str) -> None:
        raise DownstreamError(f"it needs a login. Run: {NAME} login {name}")

    folder = state_folder() / "oauth"
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    store = FileOAuthStore(folder, encryption_key=None)
    return BrowserAuth(NAME, store=store, open_url=open_url or refuse).for_server(url)
