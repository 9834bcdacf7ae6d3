"""Proofs for programs that are too large to expand: they are cut at the values that both compute.

`lockstep.py` walks the two programs and makes `nodes.py` of their values. `samples.py` suggests which nodes are equal,
and `windows.py` proves it from the few ops above them. `evaluation.py` gives those ops' formulas, and the signs of what
lies further up; `equality.py` compares the formulas. `zeros.py` checks that no op minds the sign of a zero.
"""

from __future__ import annotations

from tensorlab.checking.hints import Hints
from tensorlab.checking.observation import Subject
from tensorlab.checking.proofs.cutting.evaluation import RangeAnalysis
from tensorlab.checking.proofs.cutting.lockstep import Lockstep, MismatchError
from tensorlab.checking.proofs.cutting.samples import Samples
from tensorlab.checking.proofs.cutting.windows import Windows
from tensorlab.checking.proofs.jaxprs.any_size import AnySize
from tensorlab.checking.proofs.jaxprs.elements import Elements
from tensorlab.checking.proofs.work import LimitError, limited

_WITHOUT_POISON = frozenset(["builtin", "chlo", "func", "nn", "sdy", "stablehlo"])


def count_of_cuts(first: Subject, second: Subject, is_strict: bool, elements: type[Elements] = Elements) -> int | None:
    """How many local differences were proved, if that shows the second program to give what the first does."""
    a, b = first.signature, second.signature
    dialects = {op.name.partition(".")[0] for module in (first.module, second.module) for op in module.walk()}
    samples = Samples(a.program, a.function, hints := Hints(a.inputs, [first]), is_strict)
    windows = Windows(samples, RangeAnalysis(samples, bool(hints.specials)), not dialects <= _WITHOUT_POISON, elements)
    try:
        with limited():
            Lockstep(first.module, second.module, windows).entries(a.function, b.function)
    except (MismatchError, LimitError):
        return None
    return windows.count


def holds_for_any_size(first: Subject, second: Subject, is_strict: bool) -> bool:
    """Whether the programs are shown to agree with other sizes in their types too."""
    kinds = "elementwise", "layout", "broadcast", "constant", "returns"
    ops = [op for subject in (first, second) for op in subject.signature.function.walk()]
    is_plain = all(not op.decl.traits.isdisjoint(kinds) for op in ops)
    return is_plain and count_of_cuts(first, second, is_strict, AnySize) is not None
