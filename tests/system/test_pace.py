from tailer.system import pace


def test_polling_is_quick_until_a_minute_of_silence_and_again_after_a_change(monkeypatch):
    now = [0]
    monkeypatch.setattr(pace, "monotonic", lambda: now[0])
    polling, pauses = pace.Pace(), []
    for now[0] in 0, 1, 59, 60:
        pauses.append(polling.pause())
    polling.note_activity()
    assert [*pauses, polling.pause()] == [0.02, 0.05, 0.05, 0.95, 0.02]
