# From the repository's root: docker build -f deploy/Dockerfile -t mcp-ollama-bridge .
FROM node:22-bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates git python3 python3-venv tini \
 && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml constraints.txt README.md /src/
COPY mcp_ollama_bridge /src/mcp_ollama_bridge
COPY deploy/install.sh /src/deploy/
RUN sh /src/deploy/install.sh /opt/bridge \
 && useradd --uid 10001 --create-home bridge \
 && install -d -o bridge /workspace /home/bridge/.local /home/bridge/.cache
COPY deploy/bridge.json /etc/mcp-ollama-bridge/config.json
ENV PATH=/opt/bridge/bin:$PATH MCP_OLLAMA_BRIDGE_CONFIG=/etc/mcp-ollama-bridge/config.json
USER 10001
EXPOSE 8765
HEALTHCHECK CMD ["node", "-e", "fetch('http://localhost:8765/healthz').then(r => process.exit(+!r.ok))"]
ENTRYPOINT ["tini", "--", "mcp-ollama-bridge"]
CMD ["serve", "--transport", "http", "--host", "0.0.0.0"]
