"""`tailer alerts`. Tell each notification once, and try again a few times if its command fails."""

import logging
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from tailer import database
from tailer.config import Settings
from tailer.config.alerts import Alert
from tailer.config.follower import ConfigFollower
from tailer.display import formatting, text
from tailer.errors import TailerError
from tailer.live.conditions import Notification, notifications
from tailer.live.delivery import Delivery
from tailer.live.history import Entry, History
from tailer.live.poller import POLL_SECONDS, SETTLE_SECONDS, Poller
from tailer.store import lock, side_files

log = logging.getLogger(__name__)

RETRY_SECONDS = (2, 10, 60, 300)  # The pause after each failed try. After one more, the alert is given up.
COMMAND_POLL_SECONDS = 0.02


def run(config: ConfigFollower) -> None:
    """Check the alerts until stopped. A saved change in the config file applies at once."""
    poller = Poller(config.settings.db)
    pending: list[Notification] = []

    def read(db: sqlite3.Connection) -> list[Notification]:
        return notifications(db, config.settings.alerts, datetime.now(UTC))

    with _sending(config.settings.db) as sender:
        log.info("checking %s", formatting.counted(len(config.settings.alerts), "alert"))
        while True:
            has_new_config = config.has_changed() and config.reload()
            if poller.has_changed() or has_new_config:
                found = poller.read(read)
                if found is None and not sender.is_busy:
                    poller.restart_if_upgraded()
                pending = found or []
            sender.collect()
            pending = sender.start_due(pending, time.time() - SETTLE_SECONDS)
            poller.sleep_until_written(shortest_pause=POLL_SECONDS)


def check_once(settings: Settings) -> None:
    """Tell what is due, and raise if that fails. One that has failed before gets its next try without a pause."""
    with database.reading(settings.db) as db:
        pending = notifications(db, settings.alerts, datetime.now(UTC))
    with _sending(settings.db) as sender:
        sender.start_due(pending, time.time(), may_retry_early=True)
        while sender.is_busy:
            time.sleep(COMMAND_POLL_SECONDS)
            sender.collect()
    if sender.failures:
        raise TailerError(f"{formatting.counted(sender.failures, 'alert')} could not be sent")


def send_tests(alerts: Sequence[Alert]) -> Iterator[str | None]:
    """Send a test message through each alert in turn. Yield why it failed, or None."""
    for alert in alerts:
        delivery = Delivery(Notification(alert, (), f"This is a test of tailer's {alert.when} alert."))
        try:
            while not delivery.is_over():
                time.sleep(COMMAND_POLL_SECONDS)
        finally:
            delivery.stop("was stopped")
        yield delivery.failure


@contextmanager
def _sending(db_path: Path) -> Iterator["_Sender"]:
    with (
        lock.as_single_instance(db_path, "alerts", side_files.ALERTS_LOCK),
        closing(_Sender(History(db_path))) as sender,
    ):
        yield sender


class _Sender:
    def __init__(self, history: History) -> None:
        self._history = history
        self._deliveries: dict[str, Delivery] = {}  # By the key of the notification.
        self.failures = 0

    @property
    def is_busy(self) -> bool:
        return bool(self._deliveries)

    def start_due(
        self, pending: Sequence[Notification], now: float, *, may_retry_early: bool = False
    ) -> list[Notification]:
        """Start the commands that are due. Return the notifications that may still need a try."""
        unfinished = []
        for notification in pending:
            key = notification.key
            tries, next_try_at = self._history.get(key)
            if next_try_at is not None or key in self._deliveries:
                unfinished.append(notification)
            if next_try_at is None or now < notification.due_at:
                continue
            if now >= next_try_at or may_retry_early:
                # Record it first. If this process is killed, the command still runs, and must not run again.
                self._history.set(key, Entry(tries + 1, next_try_at=None))
                self._deliveries[key] = Delivery(notification)
        return unfinished

    def collect(self) -> None:
        """Log the tries that have ended, and plan the next try of those that failed."""
        for key, delivery in list(self._deliveries.items()):
            if delivery.is_over():
                del self._deliveries[key]
                self._record(key, delivery)

    def close(self) -> None:
        self.collect()
        for delivery in self._deliveries.values():
            delivery.stop("was stopped")
        self.collect()

    def _record(self, key: str, delivery: Delivery) -> None:
        alert, session_id = delivery.notification.alert, delivery.notification.session_id
        # The message is not logged, since `redact` cannot reach a log.
        name = f"alert {alert.number} ({text.dotted(alert.when, session_id and session_id[:8])})"
        tries = self._history.get(key).tries
        self.failures += bool(delivery.failure)
        if not delivery.failure:
            log.info("%s was sent", name)
        elif tries <= len(RETRY_SECONDS):
            log.warning("%s failed, and will be tried again: %s", name, delivery.failure)
            self._history.set(key, Entry(tries, next_try_at=time.time() + RETRY_SECONDS[tries - 1]))
        else:
            log.error("%s failed %s, and is given up: %s", name, formatting.times(tries), delivery.failure)
