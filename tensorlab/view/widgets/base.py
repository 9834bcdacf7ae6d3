"""What all widgets share: a picture to leave behind, a way for the browser to ask questions, and a bounded life."""

from __future__ import annotations

import re
from importlib.resources import files
from typing import Any

import anywidget

from tensorlab.ir import Error
from tensorlab.view import bundle_of, markup
from tensorlab.view.text.listing import shortened
from tensorlab.view.widgets import lifetime

_OURS = "application/vnd.tensorlab.widget+json"  # Tells our JupyterLab extension that there is a still picture.
_CLOSED = "widget is closed, since newer ones have taken its place. Make a new one to go on."
_ERROR_WIDTH = 4000
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";\n', re.MULTILINE)


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def script(name: str) -> str:
    """A module of this folder, after those that it imports. They share one scope, so their names must differ."""
    parts: dict[str, str] = {}

    def include(name: str) -> None:
        if name not in parts:
            text = _read(name)
            for imported in _IMPORT.findall(text):
                include(imported)
            parts[name] = _IMPORT.sub("", text)

    include(name)
    return "\n".join(parts.values())


def styles(*names: str) -> str:
    """The shared style sheet, and then these."""
    return "\n".join(map(_read, ("base.css", *names)))


def describe(error: Exception) -> str:
    """An exception as a widget shows it."""
    return markup.encodable(shortened(f"{type(error).__name__}: {error}", _ERROR_WIDTH))


class Widget(anywidget.AnyWidget):
    """A subclass sets `_esm = script(...)` and `_css = styles(...)`.

    Its script calls `ask("name", {...})`, of `base.js`, and gets what the method `answer_name(**...)` returns.
    Answers are messages, not state, so a saved notebook holds none of them.
    """

    def __init__(self, subject: object, **traits: Any) -> None:
        self.subject = subject
        super().__init__(**traits)
        self.on_msg(self._reply)
        lifetime.hold(self)

    def still(self) -> dict[str, str]:
        """The `text/plain` and `text/html` that stand for the widget where it cannot run."""
        return bundle_of(self.subject)

    def close(self) -> None:
        lifetime.forget(self)
        super().close()
        if layout := self._trait_values.get("layout"):  # It is a widget too, which ipywidgets keeps until it is closed.
            layout.close()
        self.__dict__.pop("_repr_mimebundle_", None)  # ipywidgets has just hidden it, but there is still a picture.

    @property
    def model_id(self) -> str:
        """What a box asks of each widget that is put into it."""
        if self.comm is None:
            raise Error(f"this {_CLOSED}")
        lifetime.touch(self)
        return str(self.comm.comm_id)

    def _reply(self, _: object, question: dict[str, Any], buffers: object) -> None:
        if "ask" not in question:
            return
        lifetime.touch(self)
        try:
            reply = {"answer": getattr(self, f"answer_{question['ask']}")(**question["arguments"])}
        except KeyboardInterrupt:
            reply = {"error": describe(Error("interrupted."))}
        except Exception as error:  # No cell is running, so a traceback would go to a log that nobody reads.
            reply = {"error": describe(error)}
        self.send({"id": question["id"], **reply})

    def _repr_mimebundle_(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        if self.comm is None:
            still = self.still()
            return still | {"text/html": still["text/html"] + markup.page(markup.note(f"This {_CLOSED}"))}, {}
        lifetime.touch(self)
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        return data | self.still() | {_OURS: {}}, metadata

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"
