rule_files: [../rules/recent.yaml, ../rules/pipeline.yaml]
evaluation_interval: 1m

tests:
  - name: the only instance stops answering
    interval: 1m
    input_series:
      - series: 'up{job="spanwarden", instance="a"}'
        values: 1x10 0x20
      - series: 'spanwarden_build_info{job="spanwarden", instance="a"}'
        values: 1x10 stale
    promql_expr_test:
      - expr: count(ALERTS{alertname="SpanwardenDown", alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count(ALERTS{alertname="SpanwardenDown", alertstate="firing"})
        eval_time: 15m
        exp_samples: [{value: 1}]

  - name: no instance was ever scraped
    interval: 1m
    input_series:
      - series: 'up{job="other"}'
        values: 1x10
    promql_expr_test:
      - expr: count(ALERTS{alertname="SpanwardenDown", alertstate="firing"})
        eval_time: 5m
        exp_samples: [{value: 1}]

  - name: another job is down
    interval: 1m
    input_series:
      - series: 'up{job="spanwarden", instance="a"}'
        values: 1x10
      - series: 'spanwarden_build_info{job="spanwarden", instance="a"}'
        values: 1x10
      - series: 'up{job="other"}'
        values: 0x10
    promql_expr_test:
      - expr: count(ALERTS{alertname="SpanwardenDown", alertstate="firing"})
        eval_time: 10m
        exp_samples: []

  - name: telemetry stops, though the canary goes on
    interval: 1m
    input_series:
      - series: 'spanwarden_records_total{job="spanwarden", instance="a", outcome="forwarded"}'
        values: 0+20x90
      - series: 'spanwarden_app_records_total{job="spanwarden", instance="a"}'
        values: 0+1x40 40x50
    promql_expr_test:
      - expr: count(ALERTS{alertname="SpanwardenNoTelemetry", alertstate="firing"})
        eval_time: 45m
        exp_samples: []
      - expr: count(ALERTS{alertname="SpanwardenNoTelemetry", alertstate="firing"})
        eval_time: 85m
        exp_samples: [{value: 1}]

  - name: the upstream rejects a record
    interval: 1m
    input_series:
      - series: 'spanwarden_records_total{job="spanwarden", instance="a", outcome="spooled"}'
        values: 0+5x30
      - series: 'spanwarden_records_total{job="spanwarden", instance="a", outcome="rejected"}'
        values: 0x15 1x15
    promql_expr_test:
      - expr: count(ALERTS{alertname="SpanwardenRecordsDropped", alertstate="firing"})
        eval_time: 15m
        exp_samples: []
      - expr: count(ALERTS{alertname="SpanwardenRecordsDropped", alertstate="firing"})
        eval_time: 18m
        exp_samples: [{value: 1}]

  - name: a sender has the wrong token
    interval: 1m
    input_series:
      - series: 'spanwarden_requests_refused_total{job="spanwarden", instance="a", reason="unauthenticated"}'
        values: 0x15 1x15
    promql_expr_test:
      - expr: count(ALERTS{alertname="SpanwardenRequestsRefused", alertstate="firing"})
        eval_time: 18m
        exp_samples: [{value: 1}]

  - name: a burst is retried
    interval: 1m
    input_series:
      - series: 'spanwarden_requests_refused_total{job="spanwarden", instance="a", reason="overloaded"}'
        values: 0x15 50x30
    promql_expr_test:
      - expr: count(ALERTS{alertname="SpanwardenRequestsRefused", alertstate="firing"})
        eval_time: 18m
        exp_samples: []
      - expr: count(ALERTS{alertname="SpanwardenBackpressure", alertstate="firing"})
        eval_time: 27m
        exp_samples: []

  - name: the spool stays full
    interval: 1m
    input_series:
      - series: 'spanwarden_requests_refused_total{job="spanwarden", instance="a", reason="storage_full"}'
        values: 0+5x30
    promql_expr_test:
      - expr: count(ALERTS{alertname="SpanwardenBackpressure", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 1}]

  - name: an internal error
    interval: 1m
    input_series:
      - series: 'spanwarden_internal_errors_total{job="spanwarden", instance="a"}'
        values: 0x15 1x15
    promql_expr_test:
      - expr: count(ALERTS{alertname="SpanwardenInternalErrors", alertstate="firing"})
        eval_time: 15m
        exp_samples: []
      - expr: count(ALERTS{alertname="SpanwardenInternalErrors", alertstate="firing"})
        eval_time: 18m
        exp_samples: [{value: 1}]
