"""The `convert-to-ssa` pass: variables in memory become values, which loops carry and branches yield."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tensorlab import ir
from tensorlab.analysis.variables import Variables, is_unordered, live_at_edges, loaded, stored
from tensorlab.ir import Block, Builder, Module, Op, Region, TensorType, Type, Value
from tensorlab.ir.region_flow import target_of, with_last_operands
from tensorlab.rewrite import Log

Versions = dict[Value, Value | None]
"""The value that each variable in scope holds, or `None` before it is assigned."""


def convert_to_ssa(module: Module, log: Log) -> Module:
    """Replaces each variable, which is memory that is only ever read and written whole, by the values that it holds.

    What a branch assigns becomes its result, and what a loop assigns is carried, if something reads it later. Before
    `remove-break-continue`, it gives each `flow.break` and `flow.continue` the values to carry.
    """
    variables, chosen = Variables(module), []
    for variable, ops in variables.accesses.items():
        if log.is_full:
            break
        log.record("promote-variable", ops)
        chosen.append(variable)
    if not chosen:
        return module
    return module.with_op(_Renaming(module, variables, chosen).nested(module.op, {}, []))


def _contents(variable: Value) -> Type:
    assert isinstance(variable.type, ir.MemRefType)
    return TensorType(variable.type.dims, variable.type.element) if variable.type.dims else variable.type.element


class _Renaming:
    def __init__(self, module: Module, variables: Variables, chosen: Sequence[Value]) -> None:
        self.chosen, self.assigned = set(chosen), variables.assigned
        self.live = live_at_edges(module, (variables.accesses[variable] for variable in chosen))
        self.replacements: dict[Value, Value] = {}
        stores = [(op, variable) for variable in chosen for op in variables.accesses[variable] if stored(op)]
        self.names = {op.operands[0]: variable.name for op, variable in stores if variable.is_named}
        """For each value that is assigned to a variable, that variable's name."""
        for variable in chosen:  # A variable without a name takes that of one to which it is copied.
            copies = (self.names.get(op.result) for op in variables.accesses[variable] if loaded(op))
            self.names[variable] = variable.name if variable.is_named else next(filter(None, copies), None)
        self.handed: dict[Op, list[Value]] = {}
        """The variables whose versions its terminators hand to each op."""

    def new_versions(self, variables: Iterable[Value]) -> tuple[Value, ...]:
        return tuple(Value(_contents(variable), self.names[variable]) for variable in variables)

    def read(self, b: Builder, variable: Value, versions: Versions) -> Value:
        return versions[variable] or b.create("ub.poison", results=_contents(variable), value_name=variable.name).result

    def block(self, block: Block, versions: Versions, around: list[Op], taken: Sequence[Value] = ()) -> Block:
        """`taken` are the variables that the block gets as new arguments."""
        b, args = Builder(), self.new_versions(taken)
        versions = versions | dict(zip(taken, args, strict=True))
        for op in block.ops:
            b.location = op.location
            if op.results and op.results[0] in self.chosen:
                versions[op.result] = None
            elif (variable := loaded(op)) and variable in self.chosen:
                self.replacements[op.result] = self.read(b, variable, versions)
            elif (variable := stored(op)) and variable in self.chosen:
                versions[variable] = self.replacements.get(op.operands[0], op.operands[0])
            elif "terminator" in op.decl.traits and (handed := self.handed.get(target_of(op, around))):
                more = [self.read(b, variable, versions) for variable in handed]
                b.add(op.replace(operands=[*op.using(self.replacements).operands, *more]))
            elif op.regions:
                b.add(self.named(self.structured(b, op, versions, around)))
            else:
                b.add(self.named(op.using(self.replacements)))
        return Block(tuple(b.ops), block.args + args, block.label) if args else block.with_ops(b.ops)

    def named(self, op: Op) -> Op:
        """A result without a name takes that of the variable to which it was assigned."""
        renamed = {
            old: Value(old.type, name) for old in op.results if not old.is_named and (name := self.names.get(old))
        }
        self.replacements.update(renamed)
        return op.replace(results=[renamed.get(old, old) for old in op.results]) if renamed else op

    def nested(self, op: Op, versions: Versions, around: list[Op]) -> Op:
        """An op whose regions assign nothing that is needed outside them."""
        if is_unordered(op):
            return ir.substitute(op, self.replacements)
        return op.using(self.replacements).map_blocks(lambda block: self.block(block, versions, [*around, op]))

    def structured(self, b: Builder, op: Op, versions: Versions, around: list[Op]) -> Op:
        needed, assigned = self.live(op), self.assigned[op]
        changed = [variable for variable in versions if variable in assigned and variable in needed]
        if not changed:
            return self.nested(op, versions, around)
        is_loop, new = "loop" in op.decl.traits, op.using(self.replacements)
        self.handed[op] = changed
        inits = [self.read(b, variable, versions) for variable in changed] if is_loop else []
        regions, end = [], op.decl.regions[0].terminator or "flow.yield"
        for region in op.regions:
            # A branch without an else region now needs one, which yields the old versions.
            block = region.entry if region.blocks else Block((Builder(op.location).create(end),))
            regions.append(Region((self.block(block, versions, [*around, op], changed if is_loop else ()),)))
        results = self.new_versions(changed)
        versions.update(zip(changed, results, strict=True))
        return with_last_operands(new, [*new.operands, *inits]).replace(results=op.results + results, regions=regions)
