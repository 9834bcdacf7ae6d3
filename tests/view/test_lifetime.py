"""Which widgets stay open, in a shell that names its cells as JupyterLab does."""

from types import SimpleNamespace

import ipywidgets
import pytest
from IPython.core.events import EventManager, available_events

import tensorlab as tl
from tensorlab.view.widgets import lifetime


class Shell:
    def __init__(self):
        self.events, self.parent_header = EventManager(self, available_events), {}

    def start(self, cell, deleted=()):
        self.parent_header = {"metadata": {"cellId": cell, "deletedCells": list(deleted)}}
        self.events.trigger("pre_run_cell", SimpleNamespace())


@pytest.fixture
def shell(monkeypatch):
    shell = Shell()
    monkeypatch.setattr(lifetime, "get_ipython", lambda: shell)
    yield shell
    for widget in list(lifetime._last_used):
        widget.close()


def made_in(shell, cell):
    shell.start(cell)
    return tl.diff(tl.parse(""), tl.parse("")).widget()


def test_a_cell_that_runs_again_closes_only_its_own_widgets(shell):
    others = [made_in(shell, f"cell {number}") for number in range(30)]
    runs = [made_in(shell, "again") for _ in range(30)]
    assert all(widget.comm for widget in others)
    assert [widget for widget in runs if widget.comm] == runs[-1 - lifetime.MOST_REPLACED :]


def test_a_cell_holds_a_widget_that_it_shows_until_it_is_deleted(shell):
    widget = made_in(shell, "maker")
    shell.start("box")
    ipywidgets.VBox([widget])
    for _ in range(10):
        made_in(shell, "maker")
    assert widget.comm
    shell.start("maker", deleted=["box"])
    for _ in range(10):
        made_in(shell, "maker")
    assert widget.comm is None


def test_a_loop_in_one_cell_keeps_a_bounded_number_open(shell):
    other = made_in(shell, "other")
    shell.start("loop")
    widgets = [other.subject.widget() for _ in range(30)]
    assert other.comm and [widget for widget in widgets if widget.comm] == widgets[-lifetime.MOST_OPEN :]
