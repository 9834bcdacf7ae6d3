"""Turning ops into a picture: values become edges, regions become clusters, and constants fold into their users."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from itertools import islice

from tensorlab import ir
from tensorlab.ir import Block, Label, Op, Value, all_ops, constant_of, counted, single_number
from tensorlab.view.listing import Listing, blocks_in, shortened
from tensorlab.view.palette import Change, kind_of
from tensorlab.view.picture import Cluster, Edge, Node, Picture

_MAX_DEPTH = 12
_MAX_INPUTS = 12
_MAX_BRANCHES = 32
_DETAIL_WIDTH = 36
_TITLE_WIDTH = 40

_VALUE = re.compile(r"%[\w$.-]+(?:#\d+)?")
_RESULTS_AND_NAME = re.compile(r'(?:%[^=]*= )?(?:"[^"]*"|[\w.$]+)')
_OPERAND_LIST = re.compile(rf"^(?:{_VALUE.pattern}, )+(?=[^%\d-])|\(%[^()=]*\)")
_DIALECT = re.compile(r'("(?:[^"\\]|\\.)*")|(?<![\w%@.])#?[a-z]+\.(?=[a-z]\w*\b(?! =))')
_TYPES = re.compile(r"^\((?=%\S+ : [^()]*\) to )| : (?![^{(]*[})] ?:).*| -> .*| *\(?\{$")


class Dataflow:
    """The ops of a listing that are worth a node. In a diff, `changed` are those that this side's `change` befell."""

    def __init__(self, listing: Listing, changed: Collection[Op] = (), change: Change | None = None) -> None:
        self.listing, self.changed, self.change = listing, changed, change
        ops = all_ops(listing.ops)
        self.uses = ir.Uses(Block(tuple(listing.ops)))
        self.folded: dict[Value, str] = {}
        """How each constant reads inside its users."""
        for op in ops:
            users = self.uses.users(op.result) if (text := self.literal(op)) else []
            # A change must not vanish into an op that is drawn as unchanged.
            if text and users and (op not in changed or all(user in changed for user in users)):
                self.folded[op.result] = text
        depths: dict[Op | None, int] = {None: 0}
        for op in ops:
            depths[op] = depths[listing.parents.get(op)] + 1
        self.ops = [op for op in listing.heads if depths[op] <= _MAX_DEPTH and self._is_worth_a_node(op)]
        self.too_deep = sum(depths[op] > _MAX_DEPTH for op in ops)

    def literal(self, op: Op) -> str | None:
        """A few characters for a constant, or for the broadcast of a folded one."""
        if len(op.results) != 1:
            return None
        if "broadcast" in op.decl.traits and len(op.operands) == 1:
            return self.folded.get(op.operands[0])
        if (attr := constant_of(op)) is None:
            return None
        number = single_number(attr)
        if number is None:
            return f"const {short_type(op.result.type)}"
        return str(float(f"{number:.5g}")) if isinstance(number, float) else str(number).lower()

    def _is_worth_a_node(self, op: Op) -> bool:
        if op.results:
            return op.results[0] not in self.folded
        parent = self.listing.parents.get(op)
        if "returns" in op.decl.traits and not op.operands and parent:
            return len(blocks_in(parent)) > len(parent.regions)  # Only among branches does it tell anything.
        return not (op.regions and "symbol_table" in op.decl.traits and op is self.listing.ops[0])

    def producers(self, op: Op) -> list[Op]:
        found = (self.uses.definition(value) for value in op.operands[:_MAX_INPUTS] if value not in self.folded)
        return [each for each in found if each]

    def consumers(self, op: Op, most: int) -> list[Op]:
        return list(islice((user for result in op.results for user in self.uses.users(result)), most))

    def picture(self, shown: Iterable[Op]) -> Picture:
        """These ops, inside the ops around them."""
        wanted: set[Op] = set()
        for each in shown:
            op: Op | None = each
            while op is not None and op not in wanted:
                wanted.add(op)
                op = self.listing.parents.get(op)
        drawn = wanted.intersection(self.ops)
        picture = _Drawing(self, drawn, wanted).picture
        if hidden := len(self.ops) - len(drawn) + self.too_deep:
            picture.note = f"{counted(hidden, 'more op')} not drawn. {picture.note}".strip()
        return picture

    def opening(self, most: int) -> Picture:
        """As much as fits, from the start of the first public function."""
        private = {op for op in self.ops if op.symbol and str(op.attrs.get("sym_visibility")) == '"private"'}
        last = set(all_ops(private))
        return self.picture(sorted(self.ops, key=last.__contains__)[:most])


def short_type(type: ir.Type) -> str:
    """A tensor's type as JAX writes it, `f32[4,8]`, since edges have little room."""
    if not isinstance(type, ir.TensorType | ir.MemRefType):
        return shortened(str(type), _DETAIL_WIDTH)
    sizes = "*" if type.dims is None else ",".join("?" if size is None else str(size) for size in type.dims)
    return shortened(f"{'&' if isinstance(type, ir.MemRefType) else ''}{type.element}[{sizes}]", _DETAIL_WIDTH)


class _Drawing:
    """One picture in the making. Nodes come first, since a value may be used above its definition."""

    def __init__(self, flow: Dataflow, drawn: set[Op], entered: set[Op]) -> None:
        self.flow, self.drawn, self.entered = flow, drawn, entered
        self.picture = Picture()
        self.nodes: dict[Op, Node] = {}
        self.sources: dict[Value, Node | Cluster] = {}
        self.blocks: dict[Label, Cluster] = {}
        self.used = {value for op in drawn for value in self._inputs(op)}
        self.is_whole = len(drawn) == len(flow.ops)
        self._add_ops(flow.listing.ops, self.picture.root)
        self._connect()

    def _change(self, op: Op | None) -> Change | None:
        return self.flow.change and (self.flow.change if op in self.flow.changed else "kept")

    def _inputs(self, op: Op) -> list[Value]:
        return [value for value in dict.fromkeys(op.operands) if value not in self.flow.folded][:_MAX_INPUTS]

    # Nodes and clusters.

    def _add_ops(self, ops: Iterable[Op], into: Cluster) -> None:
        for op in filter(self.entered.__contains__, ops):
            if op not in self.drawn:
                for block in blocks_in(op):
                    self._add_ops(block.ops, into)
            elif any(inner in self.drawn for block in blocks_in(op) for inner in block.ops):
                into.members.append(self._holder(op))
            else:
                into.members.append(node := self._node(op))
                self.sources.update(dict.fromkeys(op.results, node))

    def _node(self, op: Op) -> Node:
        title = op.name if "unknown" in op.decl.traits else op.name.partition(".")[2]
        name = self.flow.listing.names[op.results[0]].partition("#")[0] if op.results else ""
        title, name = shortened(title, _TITLE_WIDTH), shortened(name, _TITLE_WIDTH)
        self.nodes[op] = node = Node(title, kind_of(op), name, self._detail(op), self._change(op), op)
        return node

    def _detail(self, op: Op) -> str:
        """The op's own text, without what the node and its edges already say."""
        names, folded = self.flow.listing.names, self.flow.folded
        text = _TYPES.sub("", _RESULTS_AND_NAME.sub("", self.flow.listing.heads[op][:1000], count=1)).strip()
        literals = {names[value]: folded[value] for value in op.operands if value in folded}
        order_is_moot = len(op.operands) <= 1 or ("commutative" in op.decl.traits and len(set(op.operands)) > 1)
        if order_is_moot and not literals and not _VALUE.sub("", text).strip("(), "):
            return ""
        if "constant" in op.decl.traits and single_number(constant_of(op)) is not None:
            return self.flow.literal(op) or ""
        text = _VALUE.sub(lambda name: literals.get(name[0], name[0]), " ".join(text.split()))
        width = _DETAIL_WIDTH + (8 if op.regions else 0)
        if len(text) > width or len(op.operands) == 1:
            text = _DIALECT.sub(r"\1", _OPERAND_LIST.sub("", text, count=1)).removeprefix(" <{").strip() or text
        return shortened(text, width)

    def _holder(self, op: Op) -> Cluster:
        """A function is a titled box. Any other op heads its box as a node, and its results leave from the box."""
        box = Cluster(change=self._change(op), op=op)
        head = None
        if op.symbol is not None and not op.operands:
            box.title = shortened(f"@{op.symbol}", _TITLE_WIDTH)
        else:
            box.members.append(head := self._node(op))
        self.sources.update(dict.fromkeys(op.results, box))
        slots = [slot.name.removesuffix("Region") for slot in op.decl.regions]
        titles = slots if len(slots) == len(op.regions) else [f"region {n}" for n in range(len(op.regions))]
        for region, title in zip(op.regions, titles, strict=True):
            inside = box if len(op.regions) == 1 else Cluster(title)
            for number, block in enumerate(region.blocks):
                if len(region.blocks) > 1:
                    self._add_block(block, number, inside)
                else:
                    self._add_arguments(block, inside, head if inside is box else None)
                    self._add_ops(block.ops, inside)
            if inside is not box and inside.members:
                box.members.append(inside)
            if head and inside is not box and inside.members:
                self.picture.edges.append(Edge(head, inside, kind="nesting"))
        return box

    def _add_block(self, block: Block, number: int, into: Cluster) -> None:
        if any(op in self.drawn for op in block.ops):
            box = Cluster(shortened(self.flow.listing.label(block.label), _TITLE_WIDTH) if block.label else "")
            box.title = box.title or ("entry" if number == 0 else f"^bb{number}")
            self._add_arguments(block, box, None)
            self._add_ops(block.ops, box)
            into.members.append(box)
            if block.label:
                self.blocks[block.label] = box

    def _add_arguments(self, block: Block, into: Cluster, head: Node | None) -> None:
        """A head that shows the arguments in its text, as a loop shows its counter, stands for them."""
        named_by_head = set(_VALUE.findall(head.detail)) if head else set()
        for argument in block.args:
            if head and self.flow.listing.names[argument] in named_by_head:
                self.sources[argument] = head
            elif argument in self.used or (self.is_whole and len(block.args) <= _MAX_INPUTS):
                node = self._add_value(argument, into)
                if head:
                    self.picture.edges.append(Edge(head, node, kind="nesting"))

    def _add_value(self, value: Value, into: Cluster) -> Node:
        self.sources[value] = node = Node(shortened(self.flow.listing.names[value], _TITLE_WIDTH), "value")
        into.members.append(node)
        return node

    # Edges.

    def _connect(self) -> None:
        flow, edges = self.flow, self.picture.edges
        inner = {argument for op in self.entered for block in blocks_in(op) for argument in block.args}
        labelled: set[Value] = set()
        for op, node in self.nodes.items():
            for value in self._inputs(op):
                definition = flow.uses.definition(value)
                if value not in self.sources and definition is None and value not in inner:
                    self._add_value(value, self.picture.root)
                if source := self.sources.get(value):
                    label = "" if value in labelled else short_type(value.type)
                    change = self._change(op if op in flow.changed else definition)
                    edges.append(Edge(source, node, label, change=change))
                    labelled.add(value)
            slots = list(op.decl.successors) if len(op.decl.successors) == len(op.successors) > 1 else []
            for number, target in enumerate(op.successors[:_MAX_BRANCHES]):
                if target in self.blocks:
                    edges.append(Edge(node, self.blocks[target], slots[number] if slots else "", "branch"))
            if (
                sum(value not in flow.folded for value in set(op.operands)) > _MAX_INPUTS
                or len(op.successors) > _MAX_BRANCHES
            ):
                self.picture.note = "Ops with very many operands or branches have edges for the first few."
