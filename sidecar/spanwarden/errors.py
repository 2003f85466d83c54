"""The error for a mistake that the user can put right."""


class UserError(Exception):
    """Its message says what was wrong, where, and what to do. The command line prints it and exits with 2."""
