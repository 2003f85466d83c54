"""Sends known conversations through a pipeline, and compares what comes out with what went in."""
