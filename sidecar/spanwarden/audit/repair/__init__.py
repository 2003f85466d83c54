"""Makes redacted traces fit a profile, where the trace itself holds the answer."""
