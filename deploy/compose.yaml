# BRIDGE_API_KEY=... PROJECT=/path/to/project docker compose -f deploy/compose.yaml up -d
# docker compose -f deploy/compose.yaml exec ollama ollama pull qwen3:8b
x-hardened: &hardened
  image: mcp-ollama-bridge
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp, "/home/bridge/.cache:uid=10001"]

services:
  bridge:
    <<: *hardened
    environment:
      BRIDGE_API_KEY: ${BRIDGE_API_KEY:?choose a long random key}
      OLLAMA_BASE_URL: http://ollama:11434
    configs: [{source: bridge, target: /etc/mcp-ollama-bridge/config.json}]
    volumes: ["${PROJECT:?name the project folder}:/workspace:ro", "audit:/home/bridge/.local"]
    ports: ["127.0.0.1:8765:8765"]
    networks: [default, isolated]
    stop_grace_period: 30s
    depends_on: [ollama, tools]

  # The filesystem and git servers, on a network with no way out. A second bridge puts them on HTTP.
  tools:
    <<: *hardened
    environment:
      BRIDGE_API_KEY: ${BRIDGE_API_KEY}
      MCP_OLLAMA_BRIDGE_HTTP__ALLOWED_HOSTS: '["tools"]'
      MCP_OLLAMA_BRIDGE_AUDIT__ENABLED: "false"
    volumes: ["${PROJECT}:/workspace"]
    networks: [isolated]

  ollama:
    image: ollama/ollama
    restart: unless-stopped
    environment: {OLLAMA_NO_CLOUD: "1"}
    volumes: ["models:/root/.ollama"]

configs:
  bridge: {file: compose-bridge.json}
networks:
  isolated: {internal: true}
volumes:
  audit:
  models:
