rule_files: [../rules/hold.yaml]
evaluation_interval: 1m

tests:
  - name: the hold fills
    interval: 1m
    input_series:
      - series: 'spanwarden_hold_bytes{job="spanwarden", instance="a"}'
        values: 70x5 90x5
      - series: 'spanwarden_hold_capacity_bytes{job="spanwarden", instance="a"}'
        values: 100x11
    promql_expr_test:
      - expr: count(ALERTS{alertname="SpanwardenHoldAlmostFull", alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: count(ALERTS{alertname="SpanwardenHoldAlmostFull", alertstate="firing"})
        eval_time: 9m
        exp_samples: [{value: 1}]

  - name: the quarantine fills
    interval: 1m
    input_series:
      - series: 'spanwarden_quarantine_bytes{job="spanwarden", instance="a"}'
        values: 70x5 90x5
      - series: 'spanwarden_quarantine_capacity_bytes{job="spanwarden", instance="a"}'
        values: 100x11
    promql_expr_test:
      - expr: count(ALERTS{alertname="SpanwardenQuarantineAlmostFull", alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: count(ALERTS{alertname="SpanwardenQuarantineAlmostFull", alertstate="firing"})
        eval_time: 9m
        exp_samples: [{value: 1}]

  - name: nobody looks at the quarantine
    interval: 1m
    input_series:
      - series: 'spanwarden_quarantine_oldest_seconds{job="spanwarden", instance="a"}'
        values: 3200+60x10
    promql_expr_test:
      - expr: count(ALERTS{alertname="SpanwardenQuarantineWaiting", alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: count(ALERTS{alertname="SpanwardenQuarantineWaiting", alertstate="firing"})
        eval_time: 9m
        exp_samples: [{value: 1}]
