# First: kubectl create secret generic bridge-keys --from-literal=BRIDGE_API_KEY=...
resources: [bridge.yaml, ollama.yaml, network-policy.yaml]
configMapGenerator:
  - {name: bridge-config, files: [config.json]}
images:
  - {name: mcp-ollama-bridge, newTag: 0.1.0}  # add newName for the registry that you push it to
