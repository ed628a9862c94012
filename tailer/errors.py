class TailerError(Exception):
    """A failure that the user can act on. The command line prints it as one line."""


class NeedsRebuild(TailerError):
    """The tables cannot be upgraded, but `rebuild` can make them again from the archive."""
