class TailerError(Exception):
    """A failure that the user can act on. The command line prints it as one line."""
