from contextlib import contextmanager

import pytest

from tailer.derive import parser_settings
from tailer.derive.parse import parser


@contextmanager
def older_parser():
    """An earlier version, which read every text backwards and in capitals."""

    def describe(*arguments, original=parser.describe):
        kind, text = original(*arguments)
        return kind, text and text[::-1].upper()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parser_settings, "PARSER_VERSION", 0)
        patch.setattr(parser, "describe", describe)
        yield
