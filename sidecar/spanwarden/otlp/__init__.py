"""OTLP as bytes: reading, indexing, patching, splitting, and its JSON and file forms."""
