"""Start tailer. Claude Code waits for `statusline` at each redraw, so its usual form runs without loading click."""

import os
import sys

from tailer.garbage import collect_rarely
from tailer.system import native


def main() -> None:
    collect_rarely()
    command, arguments = sys.argv[1:2], sys.argv[2:]
    options = dict(zip(arguments[::2], arguments[1::2], strict=False))
    has_only_paths = len(arguments) == 2 * len(options) and options.keys() <= {"--config", "--db"}
    if command == ["statusline"] and has_only_paths:
        from tailer.statusline import print_status_line

        config_file = options.get("--config", os.environ.get("TAILER_CONFIG"))
        print_status_line(config_file, options.get("--db", os.environ.get("TAILER_DB")))
    else:
        from tailer import cli

        native.prepare_output()
        cli.main(windows_expand_args=False)  # click would expand `*`, `%NAME%` and `$NAME` in a search or a query.


if __name__ == "__main__":
    main()
