apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: ollama-from-the-bridge-only}
spec:
  podSelector: {matchLabels: {app: ollama}}
  policyTypes: [Ingress]
  ingress:
    - {from: [{podSelector: {matchLabels: {app: bridge}}}], ports: [{port: 11434}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: bridge-to-ollama-only}
spec:
  podSelector: {matchLabels: {app: bridge}}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 8765}]
  egress:  # add a rule for each remote MCP server
    - {to: [{podSelector: {matchLabels: {app: ollama}}}], ports: [{port: 11434}]}
    - {to: [{namespaceSelector: {}}], ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]}
