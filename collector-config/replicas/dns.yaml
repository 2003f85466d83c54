# For balancer.yaml: the replicas are the addresses of one name, such as that of a headless Service.
# When an address goes, its share of the traces moves to the other replicas.
exporters:
  load_balancing/by_trace: &replicas
    resolver:
      dns:
        hostname: ${env:REPLICA_NAME}
        port: "${env:REPLICA_PORT:-4317}"
        interval: 5s
  load_balancing/metrics: *replicas
