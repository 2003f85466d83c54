"""Reads a conversation out of spans and log records, whichever dialect they speak."""
