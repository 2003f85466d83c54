rule_files: [../rules/canary.yaml]
evaluation_interval: 1m

tests:
  - name: one run fails, and later all do
    interval: 1m
    input_series:
      - series: 'spanwarden_canary_interval_seconds{job="canary", instance="a"}'
        values: 300x40
      - series: 'spanwarden_canary_last_success_age_seconds{job="canary", instance="a"}'
        values: 0+60x10 0+60x29
    promql_expr_test:
      - expr: count(ALERTS{alertname="SpanwardenCanaryFailing", alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count(ALERTS{alertname="SpanwardenCanaryFailing", alertstate="firing"})
        eval_time: 25m
        exp_samples: [{value: 1}]

  - name: the canary stops answering
    interval: 1m
    input_series:
      - series: 'up{job="canary", instance="a"}'
        values: 1x10 0x20
      - series: 'up{job="other", instance="b"}'
        values: 0x30
      - series: 'spanwarden_canary_interval_seconds{job="canary", instance="a"}'
        values: 300x10 stale
    promql_expr_test:
      - expr: count(ALERTS{alertname="SpanwardenCanaryDown", alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count(ALERTS{alertname="SpanwardenCanaryDown", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 1}]
