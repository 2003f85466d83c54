"""Writes reports for people, programs and CI servers."""
