"""Describe the results of a search, for the command, the web page and the MCP server."""

from collections.abc import Callable, Iterator

from tailer.display import formatting
from tailer.reports.search.results import Hidden, Hit, Results

NEAR_HITS = "Near hits have only some of the words, or other forms of them. Each is the best of its session."


def count(results: Results) -> str:
    """Say how many exact matches there are, and which of them are on this page."""
    shown = sum(hit["is_exact"] for hit in results.hits)
    if not results.matches:
        return "No exact matches" if results.hits or results.start else "No matches"
    matches = _matches(results.matches)
    if shown in (0, results.matches):
        return matches
    first, last = results.start + 1, results.start + shown
    return f"{first:,} to {last:,} of {matches}"


def corrections(results: Results) -> Iterator[str]:
    if results.near_hits and not all(hit["is_exact"] for hit in results.hits):
        for typo, word in results.near_hits.corrections:
            yield f'Looked for "{word}" instead of "{typo}".'


def why_empty(results: Results) -> str:
    """Return why the page has no hits, unless a filter is the reason. It is empty if there is nothing to add."""
    if results.hits or results.hidden:
        return ""
    if results.start:
        return "This page is after the last hit."
    if results.query.has_quotes:
        return "What is in quotes must occur as it is, so try without them."
    return "Nothing is near either." if results.near_hits else ""


def archive_hint(results: Results) -> str:
    """Point to the archive if nothing matches, unless near hits answer a query of several words."""
    if results.matches or results.hidden or (results.hits and len(results.query.terms) > 1):
        return ""
    return "The archive holds more than is indexed: `tailer search --archive TEXT` scans every byte for exactly TEXT."


def hidden(hits: Hidden, name_of_filter: Callable[[str], str]) -> str:
    """Say what the search finds without the filters that hide these hits."""
    found = _matches(hits.hits) if hits.is_exact else formatting.counted(hits.hits, "near hit")
    return f"Without {' and '.join(map(name_of_filter, hits.filters))}, the search finds {found}."


def kind(hit: Hit) -> str:
    """Return the kind of a hit. Of the kind `other`, only titles have text."""
    return "title" if hit["kind"] == "other" else hit["kind"]


def _matches(number: int) -> str:
    return "1 match" if number == 1 else f"{number:,} matches"
