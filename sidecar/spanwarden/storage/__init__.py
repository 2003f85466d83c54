"""What every store in the data directory shares: private files, the lock, SQLite and group commits."""
