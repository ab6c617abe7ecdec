rule_files: [alerts.yaml]
scrape_configs:
  - job_name: mcp-ollama-bridge
    scrape_interval: 15s
    authorization: {credentials_file: bridge.key}  # one of "http.apiKeys"
    static_configs: [{targets: ["127.0.0.1:8765"]}]
