# Makes Spanwarden a stage of one Collector, so that no app has to change. Load it after collector.yaml.
#
#     apps -> Collector :4317, :4318 -> Spanwarden :24317 -> Collector :14317 -> backend
#
#     spanwarden serve --grpc 127.0.0.1:24317 --http off --upstream http://127.0.0.1:14317
#
# The `raw` pipelines carry content. Add no queue, `batch` processor, `file` or `debug` exporter to them.
receivers:
  otlp/apps:
    protocols:
      grpc:
        endpoint: ${env:APPS_GRPC_ADDRESS:-127.0.0.1:4317}
      http:
        endpoint: ${env:APPS_HTTP_ADDRESS:-127.0.0.1:4318}

exporters:
  # The app waits for Spanwarden's answer, and retries if there is none.
  otlp_grpc/spanwarden:
    endpoint: ${env:SIDECAR_ADDRESS:-127.0.0.1:24317}
    tls:
      insecure: true
    compression: none
    timeout: 8s  # Below the 10 s that SDKs wait.
    sending_queue:
      enabled: false
    retry_on_failure:
      enabled: false

service:
  pipelines:
    traces/raw: &raw
      receivers: [otlp/apps]
      processors: [memory_limiter]
      exporters: [otlp_grpc/spanwarden]
    logs/raw: *raw
    metrics/raw: *raw
