"""The progress bar, in a shell that records what it is sent."""

from threading import Event
from types import SimpleNamespace

import pytest

from tensorlab.checking import progress


@pytest.fixture
def shell(monkeypatch):
    def publish(data, transient, update):
        shell.sent.append((data, update))
        shell.drawn.set()

    shell = SimpleNamespace(kernel=object(), display_pub=SimpleNamespace(publish=publish), sent=[], drawn=Event())
    monkeypatch.setattr("IPython.get_ipython", lambda: shell)
    return shell


def test_quick_work_shows_nothing(shell, monkeypatch):
    monkeypatch.setattr(progress, "_DELAY", 3600)
    with progress.showing_progress() as bar:
        bar.report("Timing", 0.5)
    assert shell.sent == []


def test_the_bar_goes_even_if_the_work_is_interrupted(shell, monkeypatch):
    monkeypatch.setattr(progress, "_DELAY", 0)
    with pytest.raises(KeyboardInterrupt), progress.showing_progress():
        shell.drawn.wait(60)
        raise KeyboardInterrupt
    assert "<progress" in shell.sent[0][0]["text/html"]
    assert shell.sent[-1] == ({"text/html": ""}, True)
    assert not any("text/plain" in data for data, _ in shell.sent)


def test_a_terminal_gets_no_bar(shell, monkeypatch):
    monkeypatch.setattr(progress, "_DELAY", 0)
    del shell.kernel
    with progress.showing_progress():
        assert not shell.drawn.wait(0.05)
