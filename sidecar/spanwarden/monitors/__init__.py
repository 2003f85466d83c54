"""Scores live traffic where its content is, and lets only the numbers out."""
