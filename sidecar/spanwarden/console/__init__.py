"""The web console: its listener, its pages and the HTML report."""
