# One replica: runs, conversations and sessions live in the process.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: bridge}
spec:
  serviceName: bridge
  replicas: 1
  selector: {matchLabels: {app: bridge}}
  template:
    metadata: {labels: {app: bridge}}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: bridge
          image: mcp-ollama-bridge
          ports: [{name: http, containerPort: 8765}]
          envFrom: [{secretRef: {name: bridge-keys}}]
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
          livenessProbe:
            httpGet: {path: /healthz, port: http, httpHeaders: [{name: Host, value: localhost}]}
            initialDelaySeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http, httpHeaders: [{name: Host, value: localhost}]}
            timeoutSeconds: 4
          volumeMounts:
            - {name: config, mountPath: /etc/mcp-ollama-bridge}
            - {name: home, mountPath: /home/bridge}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: bridge-config}}
        - {name: scratch, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: home}  # holds the audit log
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: bridge}
spec:
  selector: {app: bridge}
  ports: [{name: http, port: 8765, targetPort: http}]
