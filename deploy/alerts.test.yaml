rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="mcp-ollama-bridge"}', values: "1x10 0x30"}
      - {series: 'bridge_server_up{server="git"}', values: "1x10 0x30"}
      - {series: 'bridge_runs_total{status="done"}', values: "0+5x40"}
      - {series: 'bridge_runs_total{status="failed"}', values: "0x10 0+5x30"}
      - {series: bridge_queue_depth, values: "0x10 20x30"}
    alert_rule_test:
      - {eval_time: 10m, alertname: BridgeDown}
      - {eval_time: 10m, alertname: BridgeServerDown}
      - {eval_time: 10m, alertname: BridgeRunsFailing}
      - {eval_time: 10m, alertname: BridgeQueueLong}
      - eval_time: 35m
        alertname: BridgeDown
        exp_alerts: [{exp_labels: {job: mcp-ollama-bridge}, exp_annotations: {summary: The bridge does not answer.}}]
      - eval_time: 35m
        alertname: BridgeServerDown
        exp_alerts:
          - {exp_labels: {server: git}, exp_annotations: {summary: The server git is down. Run doctor for its stderr.}}
      - eval_time: 35m
        alertname: BridgeRunsFailing
        exp_alerts: [{exp_annotations: {summary: Over a fifth of the runs fail. Check Ollama.}}]
      - eval_time: 35m
        alertname: BridgeQueueLong
        exp_alerts: [{exp_annotations: {summary: Runs are queueing for the model. Add an Ollama host.}}]
