"""Example agent runs with known verdicts, and the means to record them with the OpenTelemetry SDK."""
