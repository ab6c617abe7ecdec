"""The built-in MCP servers that work on the workspace."""
