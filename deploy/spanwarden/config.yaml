# The policy of the Compose stack and of the Kubernetes pod. Spanwarden reloads it when it changes.
# After a change under `redaction`, generate the Collector's processor again (docs/collector.md).
redaction:
  keep: []
  allow: []
audit:
  profile: otel
