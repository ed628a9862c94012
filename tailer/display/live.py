"""Describe a session's state and the account's limits, for `now`, `tail`, alerts and the web interface."""

from collections.abc import Sequence

from tailer.display import formatting, text
from tailer.reports.live.rows import ActiveSession, Activity, Limit, LimitReading
from tailer.reports.usage.rows import Window, lacks_a_price
from tailer.transcript.quota import FIVE_HOUR, SEVEN_DAY

_LIMIT_NAMES = {FIVE_HOUR: "5-hour", SEVEN_DAY: "7-day"}


def state(session: ActiveSession) -> str | None:
    """Say which state the session is in, and for how long. Return None if its client does not say."""
    if session["state"] == "ended":
        return f"ended, last active {formatting.ago(session['ended_at'])}" if session["ended_at"] else "ended"
    return session["state_since"] and f"{session['state']} for {formatting.since(session['state_since'])}"


def last_action(session: ActiveSession) -> str:
    return text.dotted(session["ended_at"] and formatting.ago(session["ended_at"]), session["last_action"])


def awaited(session: Activity) -> str:
    """Say what a waiting session asks. For any other session, the text is empty."""
    return text.dotted(session["waiting_for"], session["pending_call"])


def pane(session: Activity) -> str | None:
    return f"tmux {session['tmux']}" if session["tmux"] else None


def rate(window: Window) -> str:
    return formatting.dollars(window["usd_per_hour"], lacks_a_price(window))


def projection(window: Window) -> str:
    return formatting.dollars(window["projected_usd"], lacks_a_price(window))


def of_account(limit: LimitReading, all_limits: Sequence[LimitReading]) -> str:
    """Say whose limit it is, if there are several accounts. The text is empty otherwise."""
    accounts = {each["account"] for each in all_limits} - {None}
    return f" of {text.one_line(limit['account'])}" if limit["account"] and len(accounts) > 1 else ""


def limit_name(limit: LimitReading) -> str:
    return _LIMIT_NAMES.get(limit["name"]) or limit["name"].replace("_", " ")


def limit_use(limit: LimitReading) -> str:
    """Say how much of a limit is used, and when it resets."""
    used = f"{limit['used_percentage']:.0f}% used"
    if limit.get("is_old"):
        used += f" (old, from {formatting.ago(limit['read_at'])})"
    return text.dotted(used, limit["resets_at"] and f"resets {formatting.day_and_time(limit['resets_at'])}")


def limit_estimates(limit: Limit) -> str:
    """Say what a percent has cost, and when the limit runs out. The text is empty if there are too few readings."""
    cost = f"1% has cost {formatting.dollars(limit['usd_per_percent'])}" if limit["usd_per_percent"] else None
    forecast = None
    if limit["runs_out_at"]:
        forecast = f"runs out {formatting.day_and_time(limit['runs_out_at'])} at this rate"
    elif limit["percent_per_hour"] and limit["used_percentage"] < 100:
        forecast = "lasts until the reset at this rate"
    return text.dotted(cost, forecast)
