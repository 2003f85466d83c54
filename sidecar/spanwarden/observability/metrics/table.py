"""Every metric, once. docs/reference/metrics.md is generated from this table."""

from spanwarden.observability.metrics.families import Family, Histogram, LabelValues

# The buckets of the GenAI conventions, which double. Both go on further, for reasoning models and long runs.
_CALL_SECONDS = tuple(0.01 * 2**step for step in range(16))
_RUN_SECONDS = tuple(0.1 * 2**step for step in range(16))
_LABELLED = " It also has the labels of `usage.labels`."


class Metrics:
    def __init__(self) -> None:
        self.families: list[Family] = []
        self.services = LabelValues()
        self.agents = LabelValues()
        self.tools = LabelValues()
        self.libraries = LabelValues()
        counter, gauge = self._counter, self._gauge

        self.violations = counter(
            "violations", "Violations, once per trace, reason and service.", "rule", "reason", "service"
        )
        self.advice = counter(
            "advice",
            "Findings that are only advice, once per trace, reason and service.",
            "rule",
            "reason",
            "service",
        )
        self.traces = counter("traces", "Audited traces.", "verdict", "service")
        self.agent_runs = counter(
            "agent_runs", "Agent runs: `ok`, `recovered` or `failed`.", "outcome", "service", "agent"
        )
        self.tool_failures = counter(
            "tool_failures",
            "Tool results that mean failure, on spans that have not failed.",
            "service",
            "tool",
        )
        self.unread_spans = counter(
            "unread_spans",
            "Spans that look like GenAI, but that the audit could not read.",
            "service",
            "library",
        )
        self.app_records = counter(
            "app_records", "Records accepted from apps, without the canary's.", "signal"
        )
        self.canary_records = counter(
            "canary_records",
            "Accepted records that are labelled `spanwarden.canary`.",
            "signal",
        )
        self.traces_closed = counter(
            "traces_closed",
            "Why traces were closed: `settled`, `idle`, `memory`, `hold` or `shutdown`.",
            "reason",
        )
        self.spans_skipped = counter(
            "spans_skipped", "Spans forwarded but not audited: `resent`, `no_ids` or `overflow`.", "reason"
        )
        self.traces_forgotten = counter(
            "traces_forgotten", "Closed traces no longer remembered. A later span of one starts a new trace."
        )
        self.parked_traces = gauge(
            "parked_traces", "Closed traces whose summaries wait on disk for more spans."
        )
        self.parked_bytes = gauge("parked_bytes", "Bytes of those summaries, as the cap counts them.")
        self.parked_evicted = counter(
            "parked_evicted",
            "Parked traces that found no room or lost it. The rest of one is audited by itself.",
        )
        self.audit_enabled = gauge("audit_enabled", "0 at an edge, which leaves the audit to replicas.")
        self.open_traces = gauge("open_traces", "Traces that await their verdict.")
        self.open_spans = gauge("open_spans", "Spans held for those traces.")

        by_model = ("service", "agent", "model")
        self.tokens = counter(
            "tokens",
            "Tokens: `input`, `cache_read`, `cache_write`, `output` or `reasoning`, which do not overlap."
            + _LABELLED,
            *by_model,
            "type",
        )
        self.cost = counter("cost_usd", "The estimated cost of model calls." + _LABELLED, *by_model)
        self.unpriced_calls = counter(
            "unpriced_calls",
            "Model calls that the cost leaves out: `no_price` or `no_tokens`." + _LABELLED,
            *by_model,
            "reason",
        )
        self.model_calls = counter(
            "model_calls", "Model calls: `ok` or `failed`." + _LABELLED, *by_model, "outcome"
        )
        self.tool_calls = counter(
            "tool_calls", "Tool calls: `ok` or `failed`." + _LABELLED, "service", "agent", "tool", "outcome"
        )
        by_outcome = ("service", "agent", "outcome")
        self.usage_runs = counter("usage_runs", "Agent runs, to divide usage by." + _LABELLED, *by_outcome)
        self.usage_run_seconds = counter("usage_run_seconds", "The time they took." + _LABELLED, *by_outcome)
        seconds = self._seconds
        self.model_call_duration = seconds("model_call_duration", "Model calls.", "model", _CALL_SECONDS)
        self.model_first_chunk = seconds(
            "model_first_chunk", "The wait for a model's first chunk, where recorded.", "model", _CALL_SECONDS
        )
        self.tool_call_duration = seconds("tool_call_duration", "Tool calls.", "tool", _CALL_SECONDS)
        self.agent_run_duration = seconds("agent_run_duration", "Agent runs.", "agent", _RUN_SECONDS)
        self.prices = gauge(
            "prices_info", "Always 1. The list prices are from `date` or later.", "version", "date"
        )

        self.redactions = counter("redactions", "Values removed, masked or withheld.", "class", "service")
        self.trusted_calls = counter(
            "trusted_genai_calls",
            "Model, tool or agent calls from a service that `redaction.trust` lists.",
            "service",
        )
        self.leaks = counter("leaks", "Forwarded values that repeat some content.", "service", "key")
        self.leak_checks = counter(
            "leak_check_records",
            "Records that the leak detector `checked`, or `skipped` under load.",
            "result",
        )
        self.detections = counter("detections", "Matches that `detect` masked in allowed content.", "kind")
        self.allow_uses = counter(
            "allow_uses",
            "Values that each entry of `redaction.allow` let through. `entry` is its position, from 0.",
            "entry",
            "name",
            "service",
        )
        self.observing = gauge("observing", "1 while `redaction.observe` lets content pass.")
        self.observed = counter(
            "observed", "Values that passed only because their service is observed.", "service"
        )
        self.policy = gauge("policy_info", "Always 1. `hash` names the redaction policy in force.", "hash")

        self.records = counter(
            "records",
            "Spans, log records and data points: `forwarded` (the upstream took them, at once or from the "
            "spool), `spooled`, `written` (to files), `refused` (the sender was told to retry), `rejected` "
            "(the upstream refused them for good) or `lost` (damaged in the spool).",
            "signal",
            "outcome",
        )
        self.requests_refused = counter(
            "requests_refused", "Requests that were not acknowledged, by the reason given.", "reason"
        )
        self.in_flight = gauge("in_flight_bytes", "Bytes set aside for requests in progress.")
        self.upstream_failures = counter(
            "upstream_failures",
            "Requests that the upstream did not take: `upstream_unavailable`, `upstream_throttled`, "
            "`upstream_misconfigured`, `upstream_too_large` or `upstream_rejected`.",
            "signal",
            "reason",
        )
        self.upstream_configured = gauge(
            "upstream_configured", "1 if there is an upstream, 0 if telemetry goes to files."
        )
        self.spool_bytes = gauge("spool_bytes", "Bytes that wait in the spool.", "signal")
        self.spool_records = gauge("spool_records", "Records that wait in the spool.", "signal")
        self.spool_capacity = gauge("spool_capacity_bytes", "The cap on the spool's bytes.", "signal")
        self.spool_age = gauge(
            "spool_oldest_seconds", "How long the oldest spooled request has waited.", "signal"
        )
        self.spool_stuck = counter(
            "spool_stuck_retries", "Retries that the upstream refused while it took other requests.", "signal"
        )
        self.spool_damaged = counter("spool_damaged", "Times that a spool file was found damaged.", "signal")

        self.vault_references = counter("vault_references", "References set, each to durable content.")
        self.vault_writes = counter("vault_store_writes", "Objects written (PUTs) to the vault's store.")
        self.vault_failures = counter("vault_store_failures", "Failed attempts to use the vault's store.")
        self.vault_expired = counter("vault_expired", "Objects that `vault.retention` deleted.")
        self.vault_staged_objects = gauge("vault_staged_objects", "Objects that wait for the vault's store.")
        self.vault_staged_bytes = gauge("vault_staged_bytes", "Bytes that wait for the vault's store.")
        self.vault_staging_capacity = gauge("vault_staging_capacity_bytes", "The cap on those bytes.")
        self.vault_staged_age = gauge(
            "vault_staged_oldest_seconds", "How long the oldest staged object has waited."
        )

        self.spans_repaired = counter("spans_repaired", "Spans that `audit.repair` changed.")
        self.hold_spans = gauge("hold_spans", "Spans that wait on disk for repair or for their verdict.")
        self.hold_bytes = gauge("hold_bytes", "Bytes of those spans.")
        self.hold_capacity = gauge("hold_capacity_bytes", "The cap on the hold's bytes.")
        self.hold_exits = counter(
            "hold_exits",
            "Spans that left the hold: `forwarded`, `quarantined`, or `lost` (damaged on disk, there or in "
            "the quarantine).",
            "outcome",
        )
        self.traces_quarantined = counter(
            "traces_quarantined",
            "Traces put in quarantine, by the verdict after repair.",
            "verdict",
            "service",
        )
        self.quarantine_spans = gauge("quarantine_spans", "Spans in quarantine.")
        self.quarantine_bytes = gauge("quarantine_bytes", "Bytes of those spans.")
        self.quarantine_capacity = gauge("quarantine_capacity_bytes", "The cap on the quarantine's bytes.")
        self.quarantine_age = gauge("quarantine_oldest_seconds", "How long the oldest spans have been there.")
        self.quarantine_exits = counter(
            "quarantine_exits",
            "Spans that left the quarantine: `released`, `dropped` or `expired`.",
            "outcome",
        )

        self.history_traces = counter(
            "history_traces",
            "Audited traces in the console's history: `kept`, `sampled_out` (under load), `evicted` (at the "
            "size cap) or `failed` (the file could not be written).",
            "outcome",
        )
        self.history_bytes = gauge("history_bytes", "Bytes in use in the history's file.")

        self.monitor_score = Histogram(
            "spanwarden_monitor_score",
            "Scores from 0 to 1; higher is better.",
            ("monitor", "metric"),
            (0.0, 0.25, 0.5, 0.75, 0.9, 1.0),
        )
        self._add(self.monitor_score)
        self.monitor_evaluations = counter(
            "monitor_evaluations",
            "Evaluations: `scored`, `skipped` or `failed`.",
            "monitor",
            "metric",
            "outcome",
        )
        self.monitor_funnel = counter(
            "monitor_funnel",
            "Traces or conversations at each stage, counted at each run.",
            "monitor",
            "stage",
        )
        self.monitor_unscored = counter(
            "monitor_unscored",
            "Why scores are missing, by the codes of `monitor status`.",
            "monitor",
            "cause",
        )
        self.monitor_active = gauge("monitor_active", "1, or 0 while the monitor is paused.", "monitor")
        self.monitor_held = gauge("monitor_held_bytes", "Content that is held in memory for monitors.")
        self.judge_tokens = counter(
            "judge_tokens", "Tokens spent on the judge; estimated where it does not say."
        )

        self.reloads = counter("config_reloads", "Reloads of the configuration: `ok` or `failed`.", "result")
        self.reload_ok = gauge(
            "config_last_reload_successful", "0 while a bad file leaves an older configuration in force."
        )
        self.restart_needed = gauge(
            "config_restart_needed", "1 if the file has a change that only a restart applies."
        )
        self.faults = counter("internal_errors", "Unexpected errors. Each is a bug in Spanwarden.")
        self.build = gauge(
            "build_info", "Always 1. `build` is `compiled` or `interpreted`.", "version", "build"
        )

    def _counter(self, name: str, description: str, *labels: str) -> Family:
        return self._add(Family(f"spanwarden_{name}_total", "counter", description, labels))

    def _gauge(self, name: str, description: str, *labels: str) -> Family:
        return self._add(Family(f"spanwarden_{name}", "gauge", description, labels))

    def _seconds(self, name: str, description: str, label: str, bounds: tuple[float, ...]) -> Histogram:
        histogram = Histogram(f"spanwarden_{name}_seconds", description, ("service", label), bounds)
        self._add(histogram)
        return histogram

    def _add(self, family: Family) -> Family:
        self.families.append(family)
        return family
