"""The MCP and REST fronts."""
