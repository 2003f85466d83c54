# An app with its edge, which redacts and hands on to the balancers. docs/scaling.md creates the ConfigMap.
# It is a StatefulSet so that each spool is on a volume that outlives its pod.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: agent
spec:
  serviceName: agent
  replicas: 1
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: agent}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      # Both containers stop within this time, one after another.
      terminationGracePeriodSeconds: 60
      # A Service named spanwarden would otherwise set SPANWARDEN_* variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}

      containers:
        # Replace this with your app.
        - name: app
          image: spanwarden:local
          command: [python, /opt/spanwarden/example_agent.py]
          env:
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://127.0.0.1:4318"}
            - {name: OTEL_EXPORTER_OTLP_PROTOCOL, value: http/protobuf}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}

      # A sidecar container starts before the app, and stops after it.
      initContainers:
        - name: spanwarden
          restartPolicy: Always
          image: spanwarden:local
          env:
            - {name: SPANWARDEN_CONFIG, value: /etc/spanwarden/config.yaml}
            - {name: SPANWARDEN_UPSTREAM, value: "http://spanwarden-balancer:4317"}
            - {name: SPANWARDEN_AUDIT_ENABLED, value: "false"}
            # Only this pod can send.
            - {name: SPANWARDEN_GRPC, value: "127.0.0.1:4317"}
            - {name: SPANWARDEN_HTTP, value: "127.0.0.1:4318"}
            - {name: SPANWARDEN_CONSOLE, value: "127.0.0.1:9465"}
            - {name: SPANWARDEN_SHUTDOWN_GRACE, value: 20s}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # With no subPath, a change to the ConfigMap reaches the file and is reloaded.
            - {name: spanwarden-config, mountPath: /etc/spanwarden, readOnly: true}
            - {name: spanwarden-data, mountPath: /var/lib/spanwarden}

      volumes:
        - name: spanwarden-config
          configMap: {name: spanwarden}

  volumeClaimTemplates:
    # The spool takes up to 1 GiB for each signal.
    - metadata: {name: spanwarden-data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 5Gi}}
---
# Names the StatefulSet's pods, and lets Prometheus find their metrics. It exposes no OTLP port.
apiVersion: v1
kind: Service
metadata:
  name: agent
  labels: {app.kubernetes.io/name: agent}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: agent}
  ports:
    - {name: spanwarden-metrics, port: 9464}
