"""Where each IDE keeps its servers, and how it writes an entry."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Client:
    name: str
    user_files: tuple[str, ...]
    """The first whose folder exists, else the last. `@` is the folder of applications' settings."""
    project_file: str | None
    key: str = "mcpServers"
    workspace_variable: str | None = None
    extra: dict[str, str] = field(default_factory=dict)

    def user_file(self) -> Path:
        home = Path.home()
        linux = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
        windows = Path(os.environ.get("APPDATA") or home / "AppData/Roaming")
        settings = {"darwin": home / "Library/Application Support", "win32": windows}.get(sys.platform, linux)
        files = [settings / file[2:] if file.startswith("@") else home / file for file in self.user_files]
        return next((file for file in files if file.exists()), None) or next(
            (f for f in files if f.parent.is_dir()), files[-1]
        )


CLINE_IN_VS_CODE = "@/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json"
CLIENTS = {
    "cursor": Client("Cursor", (".cursor/mcp.json",), ".cursor/mcp.json", workspace_variable="${workspaceFolder}"),
    "windsurf": Client(
        "Windsurf", (".config/devin/mcp_config.json", ".codeium/windsurf/mcp_config.json"), ".devin/mcp_config.json"
    ),
    "vscode": Client(
        "VS Code", ("@/Code/User/mcp.json",), ".vscode/mcp.json", "servers", "${workspaceFolder}", {"type": "stdio"}
    ),
    "claude-desktop": Client("Claude Desktop", ("@/Claude/claude_desktop_config.json",), None),
    "claude-code": Client("Claude Code", (".claude.json",), ".mcp.json", extra={"type": "stdio"}),
    "cline": Client("Cline", (".cline/mcp.json", CLINE_IN_VS_CODE), None),
    "zed": Client("Zed", ("@/Zed/settings.json", ".config/zed/settings.json"), ".zed/settings.json", "context_servers"),
}
