# Any backend that takes OTLP over HTTP.
exporters:
  otlp_http/backend:
    endpoint: ${env:BACKEND_ENDPOINT}
