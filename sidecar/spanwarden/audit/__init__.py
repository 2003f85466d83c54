"""Judges the structure of agent traces. It does no I/O and is handed the time."""
