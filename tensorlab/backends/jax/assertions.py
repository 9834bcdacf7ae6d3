"""Assertions in traced code, where nothing can be raised: the first failure is carried to the end."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from tensorlab.backends.faults import blame, fill
from tensorlab.backends.jax.failing import unless_failed
from tensorlab.backends.jax.memory import Cell
from tensorlab.backends.jax.staging import ARRAYS, Tree, freeze, is_traced, outline, thaw
from tensorlab.ir import Op, RunError
from tensorlab.ir.machine import Array


@dataclass(frozen=True)
class Site:
    """An assertion that may fail at run time, with zeros in place of its message's details."""

    op: Op
    message: str
    outline: Hashable
    blank: Tree = field(compare=False)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Report:
    """How a run ended. `failed` numbers the sites from 1, and `details` has an entry for each."""

    failed: Array
    details: Tree
    sites: tuple[Site, ...] = field(metadata={"static": True})
    has_printed: bool = field(metadata={"static": True})
    can_stop: bool = field(default=False, metadata={"static": True})
    """Whether it has a loop that is long enough to watch the switch."""

    def check(self, outputs: Tree = None) -> Tree:
        """Raises the failure, or else gives the outputs. Under the caller's own `jit`, arranges for JAX to."""
        if self.sites and is_traced(self):
            return unless_failed(outputs, self.failed, self.details, partial(_raise, self.sites))
        if self.sites:
            _raise(self.sites, self.failed, self.details)
        return outputs


def _raise(sites: Sequence[Site], failed: Array, details: Tree) -> None:
    if number := int(failed):
        site, values = sites[number - 1], jax.tree.map(np.asarray, details[number - 1])
        raise blame(site.op, RunError(fill(site.message, thaw(values))))


class Assertions:
    """The assertions of one trace.

    Loops must carry room for every site from the start, so a trace that finds new ones adds them
    to `sites` and is done again. A program without any pays nothing.
    """

    def __init__(self, sites: list[Site]) -> None:
        self.sites, self.known = sites, {site: at for at, site in enumerate(sites)}
        self.found: set[Site] = set()
        self.failed = Cell(np.int32(0))
        self.details = [jax.tree.map(Cell, site.blank) for site in sites]
        self.cells = jax.tree.leaves((self.failed, self.details)) if sites else []

    @property
    def complete(self) -> bool:
        return not self.found

    def holding(self, condition: Array) -> Array:
        """The condition, made false once an assertion has failed."""
        return condition & (self.failed.value == 0) if self.known else condition

    def record(self, op: Op, condition: Array, message: str, details: Sequence[object]) -> None:
        details = freeze(tuple(details), ARRAYS)
        site = Site(op, message, outline(details), jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), details))
        if site not in self.known and site not in self.found:
            self.found.add(site)
            self.sites.append(site)
        if site in self.known:
            at, first = self.known[site], self.holding(jnp.any(condition))
            cells = jax.tree.leaves((self.failed, self.details[at]))
            for cell, value in zip(cells, jax.tree.leaves((np.int32(at + 1), details)), strict=True):
                cell.value = jnp.where(first, jax.lax.stop_gradient(value), cell.value)

    def report(self, has_printed: bool = False) -> Report:
        failed, details = jax.tree.map(lambda cell: cell.value, (self.failed, self.details))
        return Report(failed if self.known else None, details, tuple(self.known), has_printed)
