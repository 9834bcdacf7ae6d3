"""The table of what `optimize` may choose: ordinary passes, in the order in which they are applied."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from tensorlab.ir import Error, Module, suggestion
from tensorlab.rewrite import Pass, Pipeline, steps_of


@dataclass(frozen=True, eq=False)
class Alternative:
    name: str
    """A pass, with any fixed options."""
    reason: str
    """Why it may be faster."""
    promise: float
    """A guess at the part of a layer's time that rests on this choice. It only decides what is tried first."""
    kinds: tuple[str, ...] = ()
    """The kinds of layer that its option `at` chooses among. Without any, it acts on the whole model."""
    needs: tuple[str, ...] = ()
    """Those without which it seldom pays."""
    suits_xla: bool = False
    """Whether the products that it makes are at first left out of native code."""
    is_lossy: bool = False
    own: tuple[Pass, ...] = ()
    """Its steps, if the user gave it."""

    @property
    def pass_name(self) -> str:
        return self.name if self.own else self.name.partition("{")[0]

    def pipeline(self, at: str) -> Pipeline:
        if self.own or not at:
            return self.own or self.name
        options = self.name.partition("{")[2].removesuffix("}")
        return f"{self.pass_name}{{{f'{options} at={at}'.strip()}}}"


Stage = Alternative | str
"""A string is a pipeline that always runs."""

NATIVE = "stablehlo-native-layers"
_CHANNELS, _LAYOUT, _WEIGHTS = "stablehlo-channels-last", "stablehlo-fold-layout", "stablehlo-fold-weights"
_FOLDS = _LAYOUT, _WEIGHTS
_FOLD_WEIGHTS = Alternative(_WEIGHTS, "Work on constant weights is done once, and not in every call.", 0.1)


def _form(name: str, reason: str, promise: float, *kinds: str) -> Alternative:
    """Another way to compute a layer. It leaves layout ops and work on its weights behind."""
    return Alternative(f"stablehlo-{name}", reason, promise, kinds, needs=_FOLDS, suits_xla="convolution" in kinds)


TABLE: tuple[Stage, ...] = (
    Alternative("stablehlo-push-slices", "Only the part of a result that is kept is computed.", 0.1),
    "cse",
    Alternative("stablehlo-reorder-dots", "Products in another order take fewer multiplications.", 0.1),
    Alternative("stablehlo-merge-dots", "Products that share an operand read it once.", 0.02, needs=_FOLDS),
    _form("attention-in-blocks", "A block of attention's scores stays in the cache.", 0.1, "product"),
    _form("split-dots", "The parts of a product fit the cache.", 0.005, "product"),
    Alternative(_CHANNELS, "Channels lie side by side, as vector instructions want them.", 0.1, needs=_FOLDS),
    _FOLD_WEIGHTS,
    _form("conv-to-dot", "A convolution whose windows do not overlap is a plain product.", 0.04, "convolution"),
    _form("conv-to-shifts", "A sum of shifted products gathers no windows.", 0.02, "convolution", "depthwise"),
    _form("conv-to-im2col", "With its windows as rows, a convolution is one large product.", 0.03, "convolution"),
    _form("conv-to-winograd{tile=2}", "Winograd's 2x2 tiles take 16 multiplications for 36.", 0.08, "convolution"),
    _form("conv-to-winograd{tile=4}", "Winograd's 4x4 tiles take 36 multiplications for 144.", 0.3, "convolution"),
    _form("pooling-to-slices", "Pooling as slices fuses with the ops around it.", 0.2, "pooling"),
    Alternative(_LAYOUT, "Transposes, reshapes and slices fold into their neighbours.", 0.02),
    "cse",
    _FOLD_WEIGHTS,
    Alternative("nn-quantize-weights", "Weights of 8 bits are quicker to read.", 0.05, is_lossy=True),
    Alternative("stablehlo-dots-to-bf16", "Products of 16-bit floats are quicker.", 0.1, is_lossy=True),
    Alternative(
        NATIVE,
        "A layer with its bias and activation is one loop nest, scheduled for this processor.",
        0.05,
        ("product", "convolution", "depthwise", "pooling", "reduction"),
        needs=(_CHANNELS, *_FOLDS),
    ),
)

OPENING = (
    ("stablehlo-push-slices", ""),
    ("stablehlo-reorder-dots", ""),
    (_CHANNELS, ""),
    ("stablehlo-conv-to-shifts", "depthwise"),
    (NATIVE, ""),
)
"""The likeliest wins, and where. Native code comes last: it is slow to compile, and the others change its layers."""


def own_alternatives(given: object) -> list[Alternative]:
    """Each item of a list is one. Anything else is one, too."""
    found = []
    for pipeline in given if isinstance(given, list | tuple) else [given]:
        if steps := tuple(steps_of(pipeline)):  # type: ignore[arg-type]
            name = ",".join(step.spelling for step in steps)
            found.append(Alternative(name, "It is one of your own.", 0.1, own=steps))
    return found


def named_in_table(names: object) -> set[str]:
    """Reads the option `without`."""
    known = {stage.pass_name for stage in TABLE if isinstance(stage, Alternative)}
    items = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    found = {name.strip() for item in items for name in str(item).split(",")} - {""}
    for name in sorted(found - known):
        hint = suggestion(name, known) or f" They are {', '.join(sorted(known))}."
        raise Error(f"'{name}' is none of the alternatives of tl.optimize.{hint}")
    return found


def stages_for(module: Module, own: list[Alternative], without: set[str], may_round: bool) -> list[Stage]:
    """The user's alternatives may be written for `nn`, so they also get a turn before it is converted."""
    is_network = any(op.name.startswith("nn.") for op in module.walk())
    conversion: list[Stage] = [*own, "convert-nn-to-stablehlo"] if is_network else []
    ours = (x for x in TABLE if isinstance(x, str) or (x.pass_name not in without and (may_round or not x.is_lossy)))
    return [*conversion, "inline,canonicalize,cse", *own, *ours]
