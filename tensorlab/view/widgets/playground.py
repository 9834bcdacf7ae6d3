"""The widget in which a program is edited and its passes are switched and reordered, with the result always shown."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import traitlets
from IPython.core.getipython import get_ipython

from tensorlab.frontends.files import READERS
from tensorlab.ir import Error, Module, Mutator, suggestion
from tensorlab.ir.limits import without_collection
from tensorlab.rewrite import Pass, Pipeline, Rule, RuleSet, Trace, passes, steps_of
from tensorlab.rewrite.tracing import trace_until_failure
from tensorlab.view import bundle_of, markup
from tensorlab.view.reports.changes import size_change, size_of
from tensorlab.view.reports.programs import ProgramView
from tensorlab.view.reports.traces import TraceView
from tensorlab.view.text.highlight import highlight, tokens_of
from tensorlab.view.text.listing import Listing, shortened
from tensorlab.view.widgets.base import Widget, describe, script, styles
from tensorlab.view.widgets.timeline import label

MOST_CHARACTERS = 1_000_000
"""The text is a part of the widget's state, which goes to the kernel after each edit."""

_FILENAME = "playground"
_RESULT_LINES = 1500
_RESULT_WIDTH = 400
_DIFF_SIZE = 120_000
_EXAMPLES = {
    "mlir": """\
func.func @main(%x: i32, %y: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %a = arith.addi %x, %zero : i32
  %b = arith.muli %a, %y : i32
  %c = arith.muli %x, %y : i32
  %d = arith.addi %b, %c : i32
  return %d : i32
}
""",
    "toy": """\
def main() {
  var a = [[1, 2, 3], [4, 5, 6]];
  print(transpose(transpose(a)));
}
""",
}

Stage = dict[str, Any]
"""A pass in the list: its `name`, whether it is `on`, and for one that came from Python, its index in `_given`."""


def _check_size(text: str) -> None:
    if len(text) > MOST_CHARACTERS:
        limit = f"a playground edits up to {MOST_CHARACTERS:,} characters, and this program has {len(text):,}."
        raise Error(f"{limit} To see what passes do to it, use tl.trace(module, pipeline).widget().")


class Playground(Widget):
    """An editor for a program and its pipeline, which runs after each pause in typing.

    Click a pass to switch it off or on, and drag it or use its arrows to move it. *Add a pass* takes a name with
    options, as in `specialize-shapes{shapes=2x3}`, and also offers the notebook's rules, mutators and functions. The
    result is dimmed while it is out of date. An error marks its line, and a click on the message goes there.
    Interrupting the kernel stops a run.
    """

    _esm = script("playground.js")
    _css = styles("playground.css")

    text = traitlets.TraitType[str, str]("").tag(sync=True)
    """The program in the editor. It can be assigned."""
    module = traitlets.Instance(Module, allow_none=True, read_only=True)
    """The last good result, or `None` before the first. It can be observed."""
    trace = traitlets.Instance(Trace, allow_none=True, read_only=True)
    """The trace that gave `module`. It can be observed."""
    error = traitlets.Instance(Error, allow_none=True, read_only=True)
    """Why `module` is not the result for the present text and pipeline, or `None` if it is."""
    _stages = traitlets.List(traitlets.Dict()).tag(sync=True)
    _runs = traitlets.Int().tag(sync=True)

    def __init__(self, program: Module | str, pipeline: Pipeline, *, lang: str) -> None:
        if not isinstance(lang, str) or lang not in READERS:
            raise Error(f"unknown language {lang!r}.{suggestion(str(lang), READERS) or ' It is mlir or toy.'}")
        if not isinstance(program, Module | str):
            raise Error(f"a playground starts from a module or its text, not {type(program).__name__}.")
        text = str(program) if isinstance(program, Module) else program.strip("\n") or _EXAMPLES[lang]
        _check_size(text)
        self._read = READERS["mlir" if isinstance(program, Module) else lang]
        # Until its text is edited, a module is used as it is: it knows its origins and its Python signature.
        self._parsed = {text: program} if isinstance(program, Module) else {}
        self._view_of = lru_cache(maxsize=1)(TraceView)  # The still picture and the first answer show one diff.
        self._given: list[Pass] = []
        self._remarks: dict[int, str] = {}
        self._ran: dict[str, Any] = {}
        """The text and the stages of the last run. The browser may be ahead of them."""
        super().__init__(program, text=text, _stages=self._stages_of(pipeline))
        self._run()
        self.observe(self._run, ["text", "_stages"])

    @property
    def pipeline(self) -> list[Pass]:
        """The passes that are switched on, in order. Any pipeline may be assigned."""
        return [step for stage in self._stages if stage["on"] for step in self._steps_of(stage)]

    @pipeline.setter
    def pipeline(self, pipeline: Pipeline) -> None:
        self._stages = self._stages_of(pipeline)

    def still(self) -> dict[str, str]:
        if self.error is None:
            return bundle_of(self._view_of(self.trace))
        message = describe(self.error)
        html = markup.code("white-space:pre-wrap", markup.escape(message))
        return {"text/plain": message, "text/html": markup.page(html)}

    @traitlets.validate("text")
    def _check_text(self, proposal: Any) -> str:
        if not isinstance(text := proposal.value, str):
            raise Error(f"a playground's text is a string, not {type(text).__name__}.")
        if "text" not in self._property_lock:  # No cell would show an error about the browser's text, so the run does.
            _check_size(text)
        return text

    # Running.

    def _stages_of(self, pipeline: Pipeline) -> list[Stage]:
        stages = []
        for step in steps_of(pipeline, _user_namespace()):
            stages.append({"name": label(step.spelling), "on": True, "given": len(self._given)})
            self._given.append(step)
        return stages

    def _steps_of(self, stage: Stage) -> list[Pass]:
        """A name that was typed is looked up at each run, so it follows a rule that its author redefines."""
        return [self._given[stage["given"]]] if "given" in stage else steps_of(stage["name"], _user_namespace())

    def _run(self, change: Any = None) -> None:
        if change and change.name == "_stages":  # While a text is half typed, the last good run's remarks stay.
            self._remarks = {}
        asked = {"text": self.text, "stages": self._stages}
        with self.hold_trait_notifications():  # An observer sees the module, the trace and the error of one run.
            try:
                result = self._apply(self._parse())
            except Error as error:
                self.set_trait("error", error)
            except KeyboardInterrupt:
                self.set_trait("error", Error("interrupted."))
            else:
                self.set_trait("error", None)
                self.set_trait("trace", result)
                self.set_trait("module", result.module)
            self._ran = asked
            self._runs += 1

    def _parse(self) -> Module:
        _check_size(self.text)
        if self.text not in self._parsed:
            self._parsed = {self.text: self._read(self.text, filename=_FILENAME)}
        return self._parsed[self.text]

    def _apply(self, module: Module) -> Trace:
        """Notes what each stage did, or that it failed."""
        whole, self._remarks = Trace(module, module, ()), {}
        for number, stage in enumerate(self._stages):
            if stage["on"]:
                self._remarks[number] = "failed"
                part = trace_until_failure(whole.module, self._steps_of(stage))
                if part.failure:
                    raise part.failure.error
                self._remarks[number] = _effect(part)
                whole = Trace(module, part.module, whole.steps + part.steps)
        return whole

    # What the script asks.

    def answer_result(self) -> dict[str, Any]:
        """The text of the result. Its graphs take longer, so they are asked for apart."""
        place = self.error and self.error.location
        is_in_text = place and place.file == _FILENAME
        answer = self._ran | {
            "remarks": [self._remarks.get(number, "") for number in range(len(self._stages))],
            "error": self.error and describe(self.error),
            "place": [place.line, place.column] if place and is_in_text else None,
        }
        if self.trace is None:
            return answer
        sizes = size_change(size_of(self.trace.before), size_of(self.trace.module))
        return answer | {"sizes": sizes, "html": _text_html(self.trace.module)}

    def answer_change(self) -> str:
        if self.trace is None:
            return ""
        with without_collection():
            whole = self._view_of(self.trace).whole
            return whole.sides(_DIFF_SIZE) if whole.diff else ProgramView(self.trace.module, only="graph").html()

    def answer_offers(self) -> list[tuple[str, str]]:
        """The name and a summary of everything that could be added, the user's own first."""
        named = [(name, each.doc.partition("\n")[0]) for name, each in passes().items()]
        return [*_own_passes(_user_namespace()), *named]


def _effect(trace: Trace) -> str:
    if trace.module is trace.before:
        return "no change"
    growth = size_of(trace.module) - size_of(trace.before)
    return f"{growth:+,} op{'s' * (abs(growth) > 1)}".replace("-", "\N{MINUS SIGN}") if growth else "changed"


def _text_html(module: Module) -> str:
    lines = Listing([module.op]).lines
    shown = [highlight(tokens_of(shortened(line.text, _RESULT_WIDTH))) for line in lines[:_RESULT_LINES]]
    if len(lines) > _RESULT_LINES:
        shown.append(markup.muted(f"… and {len(lines) - _RESULT_LINES:,} more. print(playground.module) gives them."))
    return "\n".join(shown)


def _user_namespace() -> Mapping[str, Any]:
    shell = get_ipython()
    return shell.user_ns if shell else {}


def _own_passes(namespace: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """The notebook's rules, passes and mutators, and those of its functions that take one argument."""
    for name, value in list(namespace.items()):
        if name.startswith("_"):
            continue
        if isinstance(value, Rule | RuleSet):
            yield name, "Your rule"
        elif isinstance(value, Pass):
            yield name, "Your pass"
        elif issubclass(value if isinstance(value, type) else type(value), Mutator) and value is not Mutator:
            yield name, "Your mutator"
        elif _takes_one_argument(value) and value.__module__ == namespace.get("__name__"):
            yield name, "Your function"


def _takes_one_argument(value: object) -> bool:
    return inspect.isfunction(value) and value.__code__.co_argcount - len(value.__defaults__ or ()) == 1
