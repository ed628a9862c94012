"""Remove the escape sequences that programs print for a terminal, such as colours."""

import re

CODE = re.compile(
    r"""\x1b(?:
        \[[0-?]*[ -/]*[@-~]                   # Colours, erasing, and cursor movements.
      | \][^\x07\x1b\n"]*(?:\x07|\x1b\\)      # A window's title, or a link's address.
      | [()][0-9A-Z] | [78=>M]                # Character sets and modes. `tput sgr0` prints one.
    )""",
    re.VERBOSE,
)
_CURSOR_MOVEMENT = re.compile(r"\x1b\[[0-9;]*[A-Hdf]")


def without_codes(text: str) -> str:
    """Return the text without its codes. A cursor movement becomes a space, so that it does not join two words."""
    return CODE.sub("", _CURSOR_MOVEMENT.sub(" ", text)) if "\x1b" in text else text
