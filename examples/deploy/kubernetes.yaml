# Build and push the image from the Dockerfile, and make the secret:
#   kubectl create secret generic holdfast --from-literal=admin-token=...
apiVersion: v1
kind: ConfigMap
metadata:
  name: holdfast
data:
  holdfast.yaml: |
    kafka:
      brokers: [kafka:9092]
    # With this, any pod answers for all, and a pause reaches them all and outlasts them.
    fleet: {name: production}
    admin:
      listen: 0.0.0.0:8083
      token: ${ADMIN_TOKEN}
    log: {format: json}
    memory_limit: 256MiB
    connectors:
      - name: orders
        topics: [orders]
        dlq: {topic: orders.dlq}
        sink:
          plugin: http
          config: {url: "http://orders-api/in", format: lines}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: holdfast
spec:
  replicas: 2
  # A worker that exits on a wrong config stops the rollout.
  minReadySeconds: 10
  selector:
    matchLabels: {app: holdfast}
  template:
    metadata:
      labels: {app: holdfast}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8083"
    spec:
      # Keep this above shutdown_timeout.
      terminationGracePeriodSeconds: 40
      # Their HOLDFAST_* variables would look like overrides of the config.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: holdfast
          image: holdfast:latest
          env:
            - name: ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: holdfast, key: admin-token}
          ports:
            - {name: admin, containerPort: 8083}
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
          # Not /readyz, which fails while a destination is down, and would block
          # a rollout just when one is needed. Alert on holdfast_connector_ready.
          readinessProbe:
            httpGet: {path: /healthz, port: admin}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 768Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/holdfast, readOnly: true}
            - {name: sockets, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: holdfast}
        - name: sockets
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
