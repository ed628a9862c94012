"""Say that a command needs an extra."""

from collections.abc import Iterator
from contextlib import contextmanager

from tailer.errors import TailerError


@contextmanager
def needing_extra(name: str, instead: str | None = None) -> Iterator[None]:
    """Turn a failed import into a message. The package is not on PyPI, so the example must not use its bare name."""
    try:
        yield
    except ImportError as error:
        unless = f"{instead}, or else " if instead else ""
        raise TailerError(
            f"{unless}this needs the {name} extra ({error}). Install tailer again as you did before, but with "
            "[all]. In a clone, for example: uv tool install '.[all]'"
        ) from None
