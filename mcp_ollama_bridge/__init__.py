"""An MCP server that hands tasks to a local Ollama model."""

NAME = "mcp-ollama-bridge"
__version__ = "0.1.0"
