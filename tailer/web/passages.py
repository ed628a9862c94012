"""Choose which parts of a long text a page shows, and mark the words of a search in them."""

import html
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter, itemgetter

from markupsafe import Markup

from tailer.display import diff, formatting
from tailer.reports.search.snippets import best_passage, marks
from tailer.reports.search.terms import Span, Term
from tailer.web import markup

AROUND_A_PASSAGE = 2000  # Characters that are kept on each side.
AROUND_A_CHANGE = 400  # Characters that are kept of the unchanged lines between two changes of a long edit.

# What a node's HTML has besides the node's own text. In our HTML, a `<` in text is always escaped.
_NOT_TEXT = re.compile(
    r"""( <summary\b.*?</summary> | <header\b.*?</header>
        | <p\ class="faint".*?</p> | <span\ class="faint".*?</span>  # Our labels.
        | \[…\ [\d,]+\ characters?\ left\ out\ …\]
        | <[^>]*> )""",
    re.DOTALL | re.VERBOSE,
)


def excerpt(text: str, longest: int, terms: Sequence[Term] = ()) -> str:
    """Return the text, or only its start and its end if it is long. The best passage for the terms is kept too."""
    if len(text) <= longest:
        return text
    kept = [(0, longest // 2), (len(text) - longest // 2, len(text))]
    if terms and (passage := best_passage(text, terms)):
        start, stop = passage
        kept.append((max(0, start - AROUND_A_PASSAGE), stop + AROUND_A_PASSAGE))
    pieces = []
    done = 0
    for start, stop in sorted(kept):
        if start > done:
            pieces.append(f"\n[… {formatting.counted(start - done, 'character')} left out …]\n")
        pieces.append(text[max(start, done) : stop])
        done = max(done, stop)
    return "".join(pieces)


def diff_excerpt(
    whole: Iterable[diff.DiffLine], length: int, longest: int, terms: Sequence[Term] = ()
) -> Iterator[diff.DiffLine]:
    """Yield the lines of a diff. In a long edit, each run of lines is cut by itself, so no change is lost."""
    is_long = length > longest
    for change, lines in groupby(whole, key=attrgetter("change")):
        room = AROUND_A_CHANGE if is_long and change == "kept" else longest
        shown = excerpt("\n".join(line.text for line in lines), room, terms)
        yield from (diff.DiffLine(change, line) for line in shown.split("\n"))


def with_marks(rendered: str, terms: Sequence[Term]) -> Markup:
    """Return our own HTML with the terms marked in its text. The best passage begins at the element `#passage`.

    A term may run across elements, as in coloured code. Each element's part is then marked by itself.
    """
    if not terms:
        return Markup(rendered)
    parts = _NOT_TEXT.split(rendered)  # Text and tags take turns.
    texts = [html.unescape(part) for part in parts[::2]]
    whole = "".join(texts)
    spans = marks(whole, terms)
    passage_start, _ = best_passage(whole, terms) or (-1, -1)
    start = 0
    for number, text in enumerate(texts):
        stop = start + len(text)
        split = passage_start if start <= passage_start < stop else stop
        anchor = Markup('<span id="passage"></span>' if split < stop else "")
        parts[2 * number] = _marked(whole, spans, start, split) + anchor + _marked(whole, spans, split, stop)
        start = stop
    return Markup("".join(parts))


def _marked(whole: str, spans: Sequence[Span], start: int, stop: int) -> Markup:
    """Return one part of the text as HTML, with what it has of the spans marked."""
    inside = []
    for index in range(bisect_right(spans, start, key=itemgetter(1)), len(spans)):
        span_start, span_stop = spans[index]
        if span_start >= stop or start == stop:
            break
        inside.append((max(span_start, start) - start, min(span_stop, stop) - start))
    return markup.marked(whole[start:stop], inside)
