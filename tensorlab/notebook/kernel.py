"""Connecting Tab and Shift-Tab to IPython.

In a kernel its handlers are wrapped: IPython has no hook for Shift-Tab, and it fills the menu with Python's names
whenever a matcher finds nothing. A terminal has only matchers.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from IPython.core.completer import CompletionContext, SimpleCompletion, context_matcher

from tensorlab.notebook.completion import Offers, complete
from tensorlab.notebook.cursor import cursor_at
from tensorlab.notebook.documentation import explain

Reply = dict[str, Any]
Answer = Callable[[str, int], Reply | None]

_MATCHER = "tensorlab"


def assist(shell: Any) -> None:
    """Doing this again replaces what it did before."""
    if kernel := getattr(shell, "kernel", None):
        _answer_first(kernel, "do_complete", partial(_completion_reply, shell))
        _answer_first(kernel, "do_inspect", _inspection_reply)
    else:
        matchers = shell.Completer.custom_matchers
        matchers[:] = [each for each in matchers if getattr(each, "matcher_identifier", None) != _MATCHER]
        matchers.append(context_matcher(identifier=_MATCHER, priority=1)(lambda context: _match(shell, context)))


def _answer_first(kernel: Any, name: str, answer: Answer) -> None:
    """The kernel's own handler gets the requests that `answer` declines."""
    current = getattr(kernel, name)
    original = getattr(current, "before_tensorlab", current)

    def handler(code: str, cursor_pos: int | None, *args: Any, **kwargs: Any) -> Any:
        try:
            if reply := answer(code, len(code) if cursor_pos is None else cursor_pos):
                return reply
        except Exception:  # No cell is running that could show an error, and the request needs its reply.
            kernel.log.exception("tensorlab could not answer %s", name)
        return original(code, cursor_pos, *args, **kwargs)

    vars(handler)["before_tensorlab"] = original
    setattr(kernel, name, handler)


def _offers(shell: Any, cell: str, position: int) -> Offers | None:
    cursor = cursor_at(cell, position)
    return complete(cursor, shell.user_ns) if cursor else None


def _completion_reply(shell: Any, cell: str, position: int) -> Reply | None:
    if (offers := _offers(shell, cell, position)) is None:
        return None
    start = position - len(offers.typed)
    kinds = [{"start": start, "end": position, "text": text, "type": kind} for text, kind in offers.kinds.items()]
    return {
        "status": "ok",
        "matches": list(offers.kinds),
        "cursor_start": start,
        "cursor_end": position,
        "metadata": {"_jupyter_types_experimental": kinds},
    }


def _inspection_reply(cell: str, position: int) -> Reply | None:
    cursor = cursor_at(cell, position)
    if cursor is None or (text := explain(cursor)) is None:
        return None
    return {"status": "ok", "found": bool(text), "data": {"text/plain": text} if text else {}, "metadata": {}}


def _match(shell: Any, context: CompletionContext) -> Any:
    above = context.full_text.split("\n")[: context.cursor_line]
    position = sum(len(line) + 1 for line in above) + context.cursor_position
    if offers := _offers(shell, context.full_text, position):
        completions = [SimpleCompletion(text, type=kind) for text, kind in offers.kinds.items()]
        return {"completions": completions, "matched_fragment": offers.typed, "suppress": True, "ordered": True}
    return {"completions": []}
