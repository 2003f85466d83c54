"""The command line. Each command is a module of this package, listed in `main.COMMANDS`."""
