"""One file for each rule. Its docstring is the page that `spanwarden rules` shows."""
