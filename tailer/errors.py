class TailerError(Exception):
    """A failure that the user can act on. Its message is one line."""


class NeedsRebuild(TailerError):
    """The tables cannot be upgraded, but `rebuild` can make them again from the archive."""


class Restart(Exception):
    """Another version was installed. The command line runs this command instead, once all locks are released."""

    def __init__(self, command: list[str]) -> None:
        self.command = command


class CannotOpen(TailerError):
    """The first page of the database or its schema is damaged, or it is not a database at all."""
