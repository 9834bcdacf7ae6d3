"""Layers: which one an op is in, and which ones a name means.

An op's scope is a path, such as `transformer/h.1/attn/linear` or `jit(f)/h_1/dot_general`. Its last part names the op,
and the others the layers around it.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import takewhile

from tensorlab.ir.errors import Error, suggestion
from tensorlab.ir.nodes import Op

Path = tuple[str, ...]

_NAMELESS = re.compile(r"(?:\w+\()+\)+")
_TRANSFORM = re.compile(r"\w+\(|\)")
_WORD = re.compile(r"[^./]+")
_MOST_SUGGESTED, _MOST_LISTED = 5000, 6


def is_function(op: Op) -> bool:
    """Or like one: it has a name, and takes nothing from the ops around it."""
    return op.symbol is not None and not op.operands


def scope_of(op: Op, caller: str = "") -> Path:
    """The layers around an op, from the outermost. `caller` is the scope of the call that runs it.

    A function is in none, though JAX gives it the location of its first call.
    """
    if "terminator" in op.decl.traits or is_function(op):
        return ()
    return _layers_in(joined(caller, op.location.scope))


def joined(*scopes: str) -> str:
    return "/".join(filter(None, scopes))


@lru_cache(maxsize=4096)
def _layers_in(scope: str) -> Path:
    """A transform of nothing, such as `jvp()`, is no layer."""
    return tuple(name for name in scope.split("/")[:-1] if name and not _NAMELESS.fullmatch(name))


def shared_path(paths: Collection[Path]) -> Path:
    pairs = zip(min(paths, default=()), max(paths, default=()), strict=False)
    return tuple(name for name, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def words_of(path: Iterable[str], keeps_transforms: bool = False) -> Path:
    """Dots and slashes separate words alike. JAX's `jvp(h_1)` is `h_1`, and its `jit(f)` is the function `@f`."""
    text = "/".join(path)
    return tuple(_WORD.findall(text if keeps_transforms else _TRANSFORM.sub("", text.replace("jit(", "@"))))


def dotted(words: Path) -> str:
    return ".".join(word.removeprefix("@") for word in words)


class Selection:
    """The layers that a name means, among those on some paths.

    A name is whole words in a row, so `h.1` and `h/1` are one name, and `h.10` is another. If it is all of a layer's
    name, apart from what every layer shares, it means that layer alone. Otherwise it means each that ends in it.
    """

    def __init__(self, name: object, paths: Iterable[Path]) -> None:
        if not isinstance(name, str):
            raise Error(f"a layer is named by a string, such as 'h.1', not by {name!r:.60}.")
        self.name, self._is_literal = name, "(" in name
        self._known = list(dict.fromkeys(filter(None, map(self._words, dict.fromkeys(paths)))))
        wanted, shared = self._words([name.strip()]), len(shared_path(self._known))
        starts = {words[:end]: start for words in self._known for start, end in _occurrences(wanted, words)}
        # The function that is the whole model may have the name of one of its layers.
        found = [words for words in starts if len(words) > 1 or not words[0].startswith("@")] or list(starts)
        outer = [words for words in found if starts[words] <= shared]
        self.layers = dict.fromkeys([min(outer, key=len)] if outer else found)
        """The words of each, in order of appearance."""

    def _words(self, path: Iterable[str]) -> Path:
        return words_of(path, self._is_literal)

    def layer_of(self, path: Path) -> Path | None:
        """The outermost of the layers that the path is in."""
        words = self._words(path)
        return next((words[:end] for end in range(1, len(words) + 1) if words[:end] in self.layers), None)

    def holds(self, path: Path) -> bool:
        return self.layer_of(path) is not None

    def required(self, error: type[Error] = Error) -> Selection:
        """Itself, unless the name means nothing."""
        if self.layers:
            return self
        raise error(f"there is no layer named {self.name!r}.{self._hint()}")

    def _hint(self) -> str:
        shared = len(shared_path(self._known))
        outermost = [
            words[shared : shared + 2] or words[-1:] for words in self._known if words[1:] or words[0][0] != "@"
        ]
        if not outermost:
            return " The program has no scopes, which come from a model's modules or from jax.named_scope."
        wanted = self._words([self.name])
        runs = dict.fromkeys(dotted(words[at : at + len(wanted)]) for words in self._known for at in range(len(words)))
        return suggestion(dotted(wanted), [*runs][:_MOST_SUGGESTED]) or f" There are {listed_layers(outermost)}."


def is_named(path: Path, name: str) -> bool:
    """Whether the name ends in the path's innermost layer."""
    wanted, around, words = (words_of(each, "(" in name) for each in ([name], path[:-1], path))
    return any(end > len(around) for _, end in _occurrences(wanted, words))


def _occurrences(wanted: Path, words: Path) -> Iterator[tuple[int, int]]:
    """Where each starts and ends. A name may leave out the functions between its words."""
    for start in range(len(words)) if wanted else ():
        matched = 0
        for end, word in enumerate(words[start:], start + 1):
            if wanted[matched] in (word, word.removeprefix("@")):
                matched += 1
            elif not (matched and word.startswith("@")):
                break
            if matched == len(wanted):
                yield start, end
                break


def listed_layers(layers: Iterable[Path]) -> str:
    names = list(dict.fromkeys(repr(dotted(words)) for words in layers))
    return ", ".join(names[:_MOST_LISTED]) + f" and {len(names) - _MOST_LISTED:,} more" * (len(names) > _MOST_LISTED)
