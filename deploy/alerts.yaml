groups:
  - name: mcp-ollama-bridge
    rules:
      - alert: BridgeDown
        expr: up{job="mcp-ollama-bridge"} == 0
        for: 2m
        annotations: {summary: The bridge does not answer.}
      - alert: BridgeServerDown
        expr: bridge_server_up == 0
        for: 5m
        annotations: {summary: "The server {{ $labels.server }} is down. Run doctor for its stderr."}
      - alert: BridgeRunsFailing
        expr: sum(rate(bridge_runs_total{status="failed"}[10m])) / sum(rate(bridge_runs_total[10m])) > 0.2
        for: 10m
        annotations: {summary: Over a fifth of the runs fail. Check Ollama.}
      - alert: BridgeQueueLong
        expr: bridge_queue_depth > 10
        for: 10m
        annotations: {summary: Runs are queueing for the model. Add an Ollama host.}
