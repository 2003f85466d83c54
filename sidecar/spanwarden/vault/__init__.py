"""Content by reference: stores what redaction takes out, and finds, reads and erases it again."""
