groups:
  - name: spanwarden-audit
    rules:
      - alert: SpanwardenViolation
        expr: sum by (service, rule, console) (spanwarden:violations:recent) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            A trace of {{ $labels.service }} has violated {{ $labels.rule }}.
          runbook: docs/runbook.md#spanwardenviolation
          console: >-
            {{ or $labels.console "http://localhost:9465" }}/traces?rule={{ urlquery $labels.rule }}&service={{ urlquery $labels.service }}

      - alert: SpanwardenViolationRate
        expr: 60 * sum by (service, rule, console) (rate(spanwarden_violations_total[5m])) > 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.service }} violates {{ $labels.rule }} {{ humanize $value }} times a minute.
          runbook: docs/runbook.md#spanwardenviolationrate
          console: >-
            {{ or $labels.console "http://localhost:9465" }}/traces?rule={{ urlquery $labels.rule }}&service={{ urlquery $labels.service }}

      - alert: SpanwardenFailedRuns
        expr: >
          (sum by (service, agent, console) (spanwarden:agent_runs:recent{outcome="failed"}) >= 3)
          / sum by (service, agent, console) (spanwarden:agent_runs:recent) > 0.1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ humanizePercentage $value }} of the runs of {{ $labels.agent }} in {{ $labels.service }} fail.
          runbook: docs/runbook.md#spanwardenfailedruns
          console: >-
            {{ or $labels.console "http://localhost:9465" }}/traces?outcome=failed&service={{ urlquery $labels.service }}&agent={{ urlquery $labels.agent }}

      - alert: SpanwardenIncompleteTraces
        expr: >
          (sum by (service, console) (spanwarden:traces:recent{verdict="INCOMPLETE"}) >= 5)
          / sum by (service, console) (spanwarden:traces:recent) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ humanizePercentage $value }} of the traces of {{ $labels.service }} have lost spans.
          runbook: docs/runbook.md#spanwardenincompletetraces
          console: >-
            {{ or $labels.console "http://localhost:9465" }}/traces?verdict=INCOMPLETE&service={{ urlquery $labels.service }}

      - alert: SpanwardenNothingAudited
        expr: >
          sum by (job) (spanwarden:app_records:recent unless on (job, instance) spanwarden_audit_enabled == 0) > 0
          unless sum by (job) (spanwarden:traces:recent) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            Telemetry reaches {{ $labels.job }}, but none of it holds a GenAI span.
          runbook: docs/runbook.md#spanwardennothingaudited
