"""Turns a redaction policy into configuration for the stock Collector's transform processor."""
