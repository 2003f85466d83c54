# A fixed list of replicas for balancer.yaml, the same for every balancer:
#     REPLICA_ADDRESSES='[audit-0:4317, audit-1:4317, audit-2:4317]'
# No trace ever moves. While a replica is down, the edges keep their traffic in their spools.
exporters:
  load_balancing/by_trace: &replicas
    resolver:
      static:
        hostnames: ${env:REPLICA_ADDRESSES}
  load_balancing/metrics: *replicas
