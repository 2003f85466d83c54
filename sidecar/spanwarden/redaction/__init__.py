"""Decides what may leave, and takes out the rest."""
