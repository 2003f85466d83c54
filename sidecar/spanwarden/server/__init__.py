"""The running sidecar: its parts joined, started, reloaded and stopped."""
