#!/bin/sh
# Installs the bridge, uv and the filesystem and git servers into the folder given. Needs Python 3.11 and Node.
set -eu
source=$(cd "$(dirname "$0")/.." && pwd)
python3 -m venv "$1"
"$1/bin/pip" install --quiet --no-cache-dir -c "$source/constraints.txt" "$source" uv mcp-server-git==2026.10.19
npm install --silent --global --prefix "$1" @modelcontextprotocol/server-filesystem@2026.8.31
