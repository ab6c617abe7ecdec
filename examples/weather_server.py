"""A small MCP server of your own. Its weather is made-up sample data.

mcp-ollama-bridge --config examples/weather.json ask "How warm is it in Oslo?"
"""

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

SAMPLE_WEATHER = {"Oslo": (4, "sleet"), "Lisbon": (19, "sunny"), "Nairobi": (24, "showers")}

server = MCPServer("weather")


# Without this annotation, the user would be asked before each call.
@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def get_weather(city: str) -> str:
    """Get the temperature and the weather in a city."""
    if city.title() not in SAMPLE_WEATHER:
        raise ToolError(f"No sample data for {city}. Known cities: {', '.join(SAMPLE_WEATHER)}.")
    degrees, sky = SAMPLE_WEATHER[city.title()]
    return f"{city.title()}: {degrees} °C, {sky} (sample data, not real weather)"


if __name__ == "__main__":
    server.run()
