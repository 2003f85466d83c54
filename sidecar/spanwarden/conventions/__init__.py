"""What each key, event and name means, in every dialect of GenAI telemetry."""
