"""Finds a server's program and decides which variables it gets."""

import os
import shutil
from pathlib import Path

from mcp.client.stdio import get_default_environment

from mcp_ollama_bridge.config.load import NESTED
from mcp_ollama_bridge.config.settings import ServerSettings
from mcp_ollama_bridge.downstream.errors import DownstreamError

PASSED_ON = {
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO"),
    *("LANG", "LC_ALL", "TZ", "TMPDIR"),
}
# Desktop applications start with a PATH that lacks these.
SYSTEM_FOLDERS = ("/opt/homebrew/bin", "/usr/local/bin", "/usr/bin", "/bin", "/snap/bin", "C:/Program Files/nodejs")
HOME_FOLDERS = (
    *(".local/bin", ".cargo/bin", ".volta/bin", ".bun/bin", ".asdf/shims", ".local/share/mise/shims"),
    *(".nvm/versions/node/*/bin", ".local/share/fnm/aliases/default/bin", "AppData/Roaming/npm"),
)


def environment(server: ServerSettings) -> dict[str, str]:
    env = get_default_environment() | {key: value for key, value in os.environ.items() if key.upper() in PASSED_ON}
    env |= server.env
    usual = [folder for pattern in HOME_FOLDERS for folder in sorted(Path.home().glob(pattern), reverse=True)]
    usual += [Path(folder) for folder in SYSTEM_FOLDERS if Path(folder).is_absolute() and Path(folder).is_dir()]
    if server.command and Path(server.command).is_absolute():
        usual.insert(0, Path(server.command).parent)  # `npx` needs the `node` beside it
    folders = [*env.get("PATH", "").split(os.pathsep), *map(str, usual)]
    return env | {"PATH": os.pathsep.join(dict.fromkeys(filter(None, folders))), NESTED: "1"}


def find_program(command: str, path: str) -> str:
    if found := shutil.which(command, path=path):
        return os.path.abspath(found)  # noqa: PTH100 - a virtual environment's python must stay a link
    if " " in command and shutil.which(command.split()[0], path=path):
        raise DownstreamError(f'"{command}" is not a program. Put its arguments in "args".')
    where = "" if os.sep in command else f" in {path}"
    raise DownstreamError(f'"{command}" was not found{where}. Install it, or give its full path in "command".')
