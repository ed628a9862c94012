"""Report what is happening now: the sessions' states, the account's limits, and the newest nodes."""

from typing import Literal

State = Literal["waiting", "working", "idle", "ended"]
