"""Runs in the guest. It takes shell commands from a serial port, and answers each with one line of JSON."""

import json
import subprocess
import sys
import tty

tty.setraw(sys.stdin)
print(json.dumps("ready"), flush=True)
for line in sys.stdin:
    done = subprocess.run(json.loads(line), stdin=subprocess.DEVNULL, capture_output=True, text=True)
    print(json.dumps([done.returncode, done.stdout, done.stderr]), flush=True)
