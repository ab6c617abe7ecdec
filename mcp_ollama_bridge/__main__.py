from mcp_ollama_bridge.cli.main import main

main()
