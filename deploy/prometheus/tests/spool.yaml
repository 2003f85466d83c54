rule_files: [../rules/recent.yaml, ../rules/spool.yaml]
evaluation_interval: 1m

tests:
  - name: an outage goes on
    interval: 1m
    input_series:
      - series: 'spanwarden_spool_oldest_seconds{job="spanwarden", instance="a"}'
        values: 0+60x20
      - series: 'spanwarden_spool_bytes{job="spanwarden", instance="a"}'
        values: 0+5x20
      - series: 'spanwarden_spool_capacity_bytes{job="spanwarden", instance="a"}'
        values: 100x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="SpanwardenSpoolBacklog", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count(ALERTS{alertname="SpanwardenSpoolBacklog", alertstate="firing"})
        eval_time: 8m
        exp_samples: [{value: 1}]
      - expr: count(ALERTS{alertname="SpanwardenSpoolAlmostFull", alertstate="firing"})
        eval_time: 8m
        exp_samples: []
      - expr: count(ALERTS{alertname="SpanwardenSpoolAlmostFull", alertstate="firing"})
        eval_time: 19m
        exp_samples: [{value: 1}]

  - name: a file is found damaged at start-up
    interval: 1m
    input_series:
      - series: 'spanwarden_spool_damaged_total{job="spanwarden", instance="a"}'
        values: 1x30
    promql_expr_test:
      - expr: count(ALERTS{alertname="SpanwardenSpoolDamaged", alertstate="firing"})
        eval_time: 2m
        exp_samples: [{value: 1}]
      - expr: count(ALERTS{alertname="SpanwardenSpoolDamaged", alertstate="firing"})
        eval_time: 20m
        exp_samples: []

  - name: the credentials are wrong
    interval: 1m
    input_series:
      - series: 'spanwarden_upstream_failures_total{job="spanwarden", instance="a", reason="upstream_misconfigured"}'
        values: 0+2x10
    promql_expr_test:
      - expr: count(ALERTS{alertname="SpanwardenUpstreamMisconfigured", alertstate="firing"})
        eval_time: 6m
        exp_samples: [{value: 1}]

  - name: the upstream is merely down
    interval: 1m
    input_series:
      - series: 'spanwarden_upstream_failures_total{job="spanwarden", instance="a", reason="upstream_unavailable"}'
        values: 0+2x10
    promql_expr_test:
      - expr: count(ALERTS{alertname="SpanwardenUpstreamMisconfigured", alertstate="firing"})
        eval_time: 6m
        exp_samples: []
