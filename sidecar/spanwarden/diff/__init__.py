"""Matches the spans that went into a telemetry pipeline with those that came out, and names what changed.

Each side is audited (`side.py`), and reduced to its spans' identities (`spans.py`). `differences.py` pairs
the spans by trace id and span id and compares them, and `render.py` writes the result.
"""
