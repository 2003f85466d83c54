# For trying things out: clean telemetry is counted in the Collector's log, and goes no further.
exporters:
  debug:
  otlp_http/backend:
    endpoint: http://unused.invalid

service:
  pipelines:
    traces: {exporters: [debug]}
    logs: {exporters: [debug]}
    metrics: {exporters: [debug]}
