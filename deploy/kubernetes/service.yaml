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
