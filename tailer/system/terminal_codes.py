"""Remove the escape sequences that programs print for a terminal, such as colours."""

import re

CODE = re.compile(
    r"""\x1b(?:
        \[[0-?]*[@-~]                       # Colours, erasing, and cursor movements.
      | \][^\x07\x1b\n"]*(?:\x07|\x1b\\)    # A window's title, or the start or end of a link.
      | [()][0B] | [78=>]                   # Character sets and modes. `tput sgr0` prints one.
    )""",
    re.VERBOSE,
)
_CURSOR_MOVEMENT = re.compile(r"\x1b\[[0-9;]*[A-Hdf]")
_LINK = re.compile(r"\x1b\]8;[^;\x07\x1b\n]*;(?P<address>[^\x07\x1b\n]+)(?:\x07|\x1b\\)")


def without_codes(text: str) -> str:
    """Return the text without its codes. A link's address stays, and a cursor movement becomes a space."""
    if "\x1b" not in text:
        return text
    return CODE.sub("", _CURSOR_MOVEMENT.sub(" ", _LINK.sub(r"\g<address> ", text)))
