rule_files: [../rules/recent.yaml, ../rules/vault.yaml]
evaluation_interval: 1m

tests:
  - name: the store stays down
    interval: 1m
    input_series:
      - series: 'spanwarden_vault_staged_oldest_seconds{job="spanwarden", instance="a"}'
        values: 0+60x20
      - series: 'spanwarden_vault_staged_bytes{job="spanwarden", instance="a"}'
        values: 0+5x20
      - series: 'spanwarden_vault_staging_capacity_bytes{job="spanwarden", instance="a"}'
        values: 100x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="SpanwardenVaultBacklog", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count(ALERTS{alertname="SpanwardenVaultBacklog", alertstate="firing"})
        eval_time: 8m
        exp_samples: [{value: 1}]
      - expr: count(ALERTS{alertname="SpanwardenVaultAlmostFull", alertstate="firing"})
        eval_time: 8m
        exp_samples: []
      - expr: count(ALERTS{alertname="SpanwardenVaultAlmostFull", alertstate="firing"})
        eval_time: 19m
        exp_samples: [{value: 1}]
