"""Host names and addresses."""

import ipaddress
from urllib.parse import urlsplit


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def ollama_url(text: str) -> str:
    """The base URL for whatever people put in `OLLAMA_HOST` or paste from an API example."""
    scheme, explicit, rest = text.strip().strip("\"'").rpartition("://")
    address, slash, path = rest.partition("/")
    if address.count(":") > 1 and not address.startswith("["):
        address = f"[{address}]"
    parts = urlsplit(f"//{address}")
    host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(parts.hostname or "", parts.hostname or "")
    if not explicit:
        scheme = "https" if host == "ollama.com" else "http"
    if scheme not in ("http", "https"):
        raise ValueError("write it as http://HOST:PORT")
    port = parts.port or (11434 if not explicit and scheme == "http" else None)
    login = "".join(address.rpartition("@")[:2])
    path = (slash + path).rstrip("/").removesuffix("/api").removesuffix("/v1")
    return f"{scheme}://{login}{f'[{host}]' if ':' in host else host}{f':{port}' if port else ''}{path}"
