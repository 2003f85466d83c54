"""Recent traces, findings and scores. Nothing here is content."""
