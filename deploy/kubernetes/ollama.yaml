# The bridge addresses each replica by name, so that a conversation stays where its cache is.
# Pull the model on each: kubectl exec ollama-0 -- ollama pull qwen3:8b
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ollama}
spec:
  serviceName: ollama
  replicas: 2
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: ollama}}
  template:
    metadata: {labels: {app: ollama}}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: ollama
          image: ollama/ollama
          env: [{name: OLLAMA_NO_CLOUD, value: "1"}]
          ports: [{name: http, containerPort: 11434}]
          resources: {requests: {cpu: "4", memory: 10Gi}}
          readinessProbe: {httpGet: {path: /api/version, port: http}}
          livenessProbe: {httpGet: {path: /api/version, port: http}, initialDelaySeconds: 10, timeoutSeconds: 5}
          volumeMounts: [{name: models, mountPath: /root/.ollama}]
  volumeClaimTemplates:
    - metadata: {name: models}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 30Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: ollama}
spec:
  clusterIP: None
  selector: {app: ollama}
  ports: [{name: http, port: 11434}]
