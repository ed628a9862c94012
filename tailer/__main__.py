"""Start tailer. Claude Code waits for `statusline` at each redraw, so its usual form runs without loading click."""

import os
import sys

from tailer.system import native
from tailer.system.garbage import collect_rarely


def main() -> None:
    collect_rarely()
    command, arguments = sys.argv[1:2], sys.argv[2:]
    options = dict(zip(arguments[::2], arguments[1::2], strict=False))
    has_only_paths = len(arguments) == 2 * len(options) and options.keys() <= {"--config", "--db"}
    if command == ["statusline"] and has_only_paths:
        from tailer.cli.statusline import print_status_line

        config_file = options.get("--config", os.environ.get("TAILER_CONFIG"))
        print_status_line(config_file, options.get("--db", os.environ.get("TAILER_DB")))
    else:
        from tailer.cli.main import main as run_command

        native.prepare_output()
        run_command(windows_expand_args=False)  # click would expand `*`, `%NAME%` and `$NAME` in a search or a query.


if __name__ == "__main__":
    main()
