"""Matches the spans that went into a pipeline with those that came out, and names what it did."""
