"""Find the models, sources and branches that a user has named in a filter."""

from collections.abc import Callable, Sequence

from tailer.errors import TailerError

NO_LABEL = "(none)"  # As the tables print it.
MOST_CHOICES = 20

_NOUNS = {"model": "model", "source": "source", "git_branch": "branch"}


def chosen(
    values_of: Callable[[str], Sequence[str | None]], *, model: str | None, source: str | None, branch: str | None
) -> dict[str, list[str]]:
    """Return the wanted values of each filtered column, with "" for NULL. `values_of` lists those of a column."""
    typed = {"model": model, "source": source, "git_branch": branch}
    return {
        column: _matching(column, name, sorted({value or "" for value in values_of(column)}))
        for column, name in typed.items()
        if name is not None
    }


def _matching(column: str, name: str, known: Sequence[str]) -> list[str]:
    found = [value for value in known if name == (value or NO_LABEL)]
    if column == "model":
        found = _models_named(name.lower(), known) or found
    if not found:
        choices = sorted((value or NO_LABEL for value in known), key=lambda value: (name not in value, value))
        more = ", ..." if choices[MOST_CHOICES:] else ""
        hint = f"; choose from {', '.join(choices[:MOST_CHOICES])}{more}" if choices else ""
        raise TailerError(f"no usage has the {_NOUNS[column]} {name!r}{hint}")
    return found


def _models_named(name: str, known: Sequence[str]) -> list[str]:
    """Return every form of one model's name, or else the models that have these words, such as `opus`."""
    # The status line starts faster without this.
    from tailer.derive.pricing.prices import canonical_model, spellings

    wanted = set(map(canonical_model, spellings(name)))
    same = [model for model in known if canonical_model(model) in wanted]
    return same or [model for model in known if f"-{name}-" in f"-{canonical_model(model)}-"]
