"""What a view is, and how an object finds its own."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import singledispatch

from tensorlab.ir import Error
from tensorlab.view.graph.picture import Picture


class View(ABC):
    options: tuple[str, ...] = ()
    """Those of its `picture`."""

    @abstractmethod
    def text(self) -> str:
        """The same on every run and every machine: no times, addresses or layout."""

    @abstractmethod
    def html(self) -> str: ...

    def picture(self) -> Picture:
        """What `.graph()` lays out."""
        raise Error("this has no graph. Display it to see its table or its chart.")


@singledispatch
def view_of(subject: object) -> View:
    """Each view registers itself for the class of its subject."""
    raise Error(f"there is no view of a {type(subject).__name__}.")


@view_of.register
def _itself(view: View) -> View:
    return view
