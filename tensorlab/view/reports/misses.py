"""The view of a step's misses, each with its op and the reason: where a rule did not fire, or a pass left an op."""

from __future__ import annotations

from typing import NamedTuple

from tensorlab.ir import counted
from tensorlab.rewrite import Miss, Step
from tensorlab.view import markup
from tensorlab.view.text.listing import Listing, shortened

_MAX_SHOWN = 4


class _Entry(NamedTuple):
    code: str
    remark: str
    reason: str


def misses_text(step: Step) -> str:
    """Empty if the step has no misses."""
    if not step.misses:
        return ""
    entries, rest = _entries(step)
    lines = [_title(step)]
    for code, remark, reason in entries:
        head = "  ".join(filter(None, [code, remark and f"({remark})"]))
        lines += [f"  {head}", f"    {reason}"] if head else [f"  {reason}"]
    return "\n".join([*lines, f"  {rest}"] if rest else lines)


def misses_html(step: Step) -> str:
    """Empty if the step has no misses."""
    if not step.misses:
        return ""
    entries, rest = _entries(step)
    panels = (
        markup.div(
            f"{markup.PANEL};padding:4px 10px;margin:4px 0;overflow-wrap:anywhere",
            code and markup.div(markup.MONOSPACE, markup.escape(code)),
            markup.div("", markup.escape(reason)),
            markup.note(remark),
        )
        for code, remark, reason in entries
    )
    return markup.div("margin:4px 0 10px 0", markup.heading(_title(step)), *panels, markup.note(rest))


def _title(step: Step) -> str:
    if not step.transform.rules and not step.misses[0].op:
        return f"'{shortened(step.name, 80)}' found nothing to work on."
    if not step.transform.rules:
        return f"'{shortened(step.name, 80)}' left {counted(len(step.misses), 'op')} alone:"
    return f"'{shortened(step.name, 80)}' did not fire.{' The nearest misses:' if step.misses[0].op else ''}"


def _entries(step: Step) -> tuple[list[_Entry], str]:
    """Misses for the same reason are shown once. Also gives a sentence on those that are left out."""
    groups: dict[tuple[str, str], list[Miss]] = {}
    for miss in step.misses:
        groups.setdefault((miss.rule, miss.reason), []).append(miss)
    shown, has_several = list(groups.values())[:_MAX_SHOWN], len({rule for rule, _ in groups}) > 1
    heads = Listing(step.before.ops).heads if step.misses[0].op else {}
    entries = []
    for miss, *alike in shown:
        remarks = [
            has_several and shortened(miss.rule, 60),
            miss.location.line and str(miss.location),
            alike and f"and {len(alike):,} more like it",
        ]
        code = shortened(heads.get(miss.op, miss.op.name).strip(), 160) if miss.op else ""
        reason = miss.reason.replace("t", "T", 1) if miss.reason.startswith(("the ", "this ")) else miss.reason
        entries.append(_Entry(code, ", ".join(str(remark) for remark in remarks if remark), reason))
    left = len(step.misses) - sum(map(len, shown))
    return entries, f"The step's .misses has {counted(left, 'other')}." if left else ""
