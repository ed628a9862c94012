"""Runs in the guest. It copies transcripts piece by piece, and like Claude Code it never calls fsync.

Each file goes on from whatever a power cut has left of it. The last argument is the share of each to write.
"""

import os
import sys
import time
from pathlib import Path

PIECE = 7001  # Bytes, so that most pieces end inside a line.
PAUSE = 0.05  # Seconds after each round over the files.

source, target, share = Path(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3])
files = {target / path.relative_to(source): path.read_bytes() for path in source.rglob("*.jsonl")}
for path in filter(Path.exists, files):  # ext4 may have saved a file's new size, but not yet the bytes at its end.
    left = path.read_bytes()
    if left.endswith(b"\0"):
        os.truncate(path, len(left.rstrip(b"\0")))
while files:
    for path, data in list(files.items()):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as stream:
            start = stream.tell()
            if not stream.write(data[start : min(start + PIECE, round(share * len(data)))]):
                del files[path]
    time.sleep(PAUSE)
