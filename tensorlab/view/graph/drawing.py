"""Turning a tree of groups into a picture: ops become nodes, values edges, and groups frames or boxes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Container, Iterable

from tensorlab import ir
from tensorlab.ir import Block, Label, Op, Value, counted
from tensorlab.ir.appearance import BRANCH_LABELS
from tensorlab.ir.scopes import is_function
from tensorlab.view.graph.dataflow import MAX_INPUTS, Dataflow, names_in, short_type
from tensorlab.view.graph.groups import Group, title_of, tree_of
from tensorlab.view.graph.ordering import memory_edges
from tensorlab.view.graph.picture import Cluster, Edge, Node, Picture
from tensorlab.view.palette import Change, kind_of
from tensorlab.view.text.listing import shortened

_MAX_BOX_INPUTS = 4
_MAX_BRANCHES = 32
_MAX_UNUSED = 4
_MAX_VALUES = 100
_MAX_EDGES = 800
_BLOCK_LINES = 8
_TITLE_WIDTH = 40


def excerpt(flow: Dataflow, shown: Iterable[Op]) -> Picture:
    """These ops, inside the ops around them."""
    wanted: set[Op] = set()
    for each in shown:
        op: Op | None = each
        while op is not None and op not in wanted:
            wanted.add(op)
            op = flow.listing.parents.get(op)
    drawn = wanted.intersection(flow.ops)
    tree = tree_of(flow.listing, drawn)
    picture = Drawing(flow, tree, set(tree.groups()), len(drawn) == len(flow.ops)).picture
    if hidden := len(flow.ops) - len(drawn) + flow.too_deep:
        picture.note = f"{counted(hidden, 'more op')} not drawn. {picture.note}".strip()
    return picture


class Drawing:
    """One picture in the making. Nodes come first, since a value may be used above its definition."""

    def __init__(
        self,
        flow: Dataflow,
        tree: Group,
        expanded: Collection[Group],
        is_whole: bool = True,
        labelled: Container[object] = (),
    ) -> None:
        self.flow, self.expanded, self.is_whole, self.labelled = flow, expanded, is_whole, labelled
        self.picture = Picture()
        self.nodes: dict[Op, Node] = {}
        """Where the operands of each op arrive: at its own node, or at the box that hides it."""
        self.shapes: dict[Op, Node | Cluster] = {}
        """Where its results leave from."""
        self.sources: dict[Value, Node | Cluster] = {}
        self.homes: dict[Node | Value, Cluster] = {}
        self.targets: dict[Label, Node | Cluster] = {}
        self.open_blocks: list[Block] = []
        self.heads: dict[Cluster, Node] = {}
        self.values = 0
        self.is_thinned = False
        self._add_members(tree, self.picture.root)
        self._add_dataflow()
        self._add_branches()
        if flow.uses_memory:
            for block in self.open_blocks:
                self.picture.edges += memory_edges(block, self.shapes, flow.aliasing)
        if self.is_thinned or len(self.picture.edges) > _MAX_EDGES:
            del self.picture.edges[_MAX_EDGES:]
            self.picture.note = "Where very many edges meet, only a few are drawn."
        self._hang_from_heads()
        self._stack_frames()

    def _change(self, op: Op | None) -> Change | None:
        return self.flow.change and (self.flow.change if op in self.flow.changed else "kept")

    # Nodes and clusters.

    def _add_members(self, group: Group, into: Cluster) -> None:
        for member in group.members:
            shape: Node | Cluster
            if isinstance(member, Op):
                shape = self._node(member, into)
                self._place([member], shape)
            else:
                shape = self._frame(member) if member in self.expanded else self._box(member)
                if member.kind == "block" and member.block and member.block.label:
                    self.targets[member.block.label] = shape
            into.members.append(shape)

    def _place(self, ops: Iterable[Op], shape: Node | Cluster) -> None:
        for op in ops:
            self.shapes[op] = shape
            for result in op.results:
                self.sources[result] = shape

    def _node(self, op: Op, home: Cluster) -> Node:
        name = self.flow.listing.names[op.results[0]].partition("#")[0] if op.results else ""
        title, name = shortened(title_of(op), _TITLE_WIDTH), shortened(name, _TITLE_WIDTH)
        self.nodes[op] = node = Node(title, kind_of(op), name, self.flow.detail(op), self._change(op), op)
        node.remark = self.flow.other_attributes(op, node.detail)
        node.id, self.homes[node] = self.flow.id_of(op), home
        return node

    def _frame(self, group: Group) -> Cluster:
        """A function has a title. Any other op heads its frame as a node, and its results leave from the frame."""
        frame = Cluster(change=self._change(group.op), op=group.op, id=group.id, group=group.id)
        frame.difference = group.difference and _difference(group)
        head = None
        if group.op is None or is_function(group.op):
            frame.title = shortened(group.title, _TITLE_WIDTH)
            frame.remark = self.flow.other_attributes(group.op, "") if group.op else ""
        else:
            self.heads[frame] = head = self._node(group.op, frame)
            frame.members.append(head)
        self._place([group.op] if group.op else [], frame)
        if group.block:
            self._add_arguments(group.block, frame, head)
        self._add_members(group, frame)
        if head and group.op and len(group.op.regions) > 1:
            self.picture.edges += [Edge(head, region, kind="nesting") for region in frame.members[1:]]
        return frame

    def _box(self, group: Group) -> Node:
        title = self.flow.heading(group.op) if group.op and not is_function(group.op) else group.title
        box = Node(shortened(title, _TITLE_WIDTH), "value", detail=counted(len(group.ops), "op"), op=group.op)
        box.id = box.group = group.id
        box.difference = _difference(group)
        box.remark = self.flow.other_attributes(group.op, box.title) if group.op else group.remark
        box.mix, box.is_stack = Counter(map(kind_of, group.ops)), group.kind == "repeats"
        ops = [op for op in group.ops if op in self.flow.drawable]
        self.nodes.update(dict.fromkeys(ops, box))
        self._place(ops, box)
        blocks = [block for op in group.ops if op.regions for block in op.blocks]
        for block in blocks + [each.block for each in group.groups() if each.block]:
            self.sources.update(dict.fromkeys(block.args, box))
            self.targets.update({block.label: box} if block.label else {})
        if group.kind == "block" and group.block:
            box.lines = self.flow.summary(group.block, _BLOCK_LINES)
            arguments = ", ".join(self.flow.listing.names[value] for value in group.block.args[:MAX_INPUTS])
            if arguments:
                box.title = shortened(f"{group.title}({arguments})", _TITLE_WIDTH)
        return box

    def _add_arguments(self, block: Block, frame: Cluster, head: Node | None) -> None:
        """A head that shows the arguments in its text, as a loop shows its counter, stands for them."""
        self.open_blocks.append(block)
        named_by_head = names_in(head.detail) if head else set()
        shows_unused = self.is_whole and len(block.args) <= _MAX_UNUSED
        for argument in block.args:
            self.homes[argument] = frame
            if head and self.flow.listing.names[argument] in named_by_head:
                self.sources[argument] = head
            elif (shows_unused or argument in self.labelled) and not self.flow.uses.users(argument):
                self._add_value(argument, frame)

    def _add_value(self, value: Value, home: Cluster) -> None:
        self.values += 1
        if self.values > _MAX_VALUES:
            self.is_thinned = True
            return
        name = shortened(self.flow.listing.names[value], _TITLE_WIDTH)
        self.sources[value] = node = Node(name, "value", id=self.flow.id_of(value), value=value)
        first = next((n for n, each in enumerate(home.members) if _is_body(each, self.heads.get(home))), 0)
        home.members.insert(first, node)
        if head := self.heads.get(home):
            self.picture.edges.append(Edge(head, node, kind="nesting"))

    # Edges.

    def _add_dataflow(self) -> None:
        flow = self.flow
        arriving: dict[Node, dict[Value, Op]] = {}
        for op, node in self.nodes.items():
            if not node.lines:  # Between blocks, branches say enough.
                inputs = arriving.setdefault(node, {})
                for value in op.operands:
                    if value not in flow.folded and (self.sources.get(value) is not node or not node.group):
                        inputs.setdefault(value, op)
        labelled: set[Value] = set()
        for node, inputs in arriving.items():
            for source, values in self._by_source(node, inputs):
                is_new = not labelled.issuperset(values) or bool(node.group and not flow.uses_memory)
                label = short_type(values[0].type) + f" +{len(values) - 1}" * (len(values) > 1) if is_new else ""
                op = inputs[values[0]]
                change = self._change(op if op in flow.changed else flow.uses.definition(values[0]))
                status = None if node.group or len(values) > 1 else flow.status(op, values[0])
                is_fresh = bool(status) and values[0] in flow.uses.definitions
                self.picture.edges.append(Edge(source, node, label, change=change, status=status, is_fresh=is_fresh))
                labelled.update(values)

    def _by_source(self, node: Node, inputs: dict[Value, Op]) -> list[tuple[Node | Cluster, list[Value]]]:
        """The values that get an edge to this node. Arguments get their own nodes here, when first used."""
        flow, found = self.flow, dict[Node | Cluster, list[Value]]()
        parameters = flow.parameters.intersection(inputs) if node.group else set()
        if parameters:
            node.detail += f", {counted(len(parameters), 'parameter')}"
        most = _MAX_BOX_INPUTS if node.group else MAX_INPUTS
        for value in inputs:
            if value in parameters or self._goes_without_saying(value, node):
                continue
            if len(found) >= most and self.sources.get(value) not in found:
                self.is_thinned = True
                continue
            if value not in self.sources and flow.uses.definition(value) is None:
                is_local = value in flow.parameters and len(flow.uses.users(value)) == 1
                self._add_value(value, self.homes.get(node if is_local else value, self.picture.root))
            if source := self.sources.get(value):
                found.setdefault(source, []).append(value)
        return list(found.items())

    def _goes_without_saying(self, value: Value, node: Node) -> bool:
        """`%A[%i, %j]` reads better than three long edges, so a memref has an edge only to its first user."""
        if isinstance(value.type, ir.MemRefType) and (node.group or node.kind == "memory"):
            is_named = node.group or self.flow.listing.names[value] in names_in(node.detail)
            first = next(self.nodes[user] for user in self.flow.uses.users(value) if user in self.nodes)
            return bool(is_named) and first is not node
        is_counter = isinstance(source := self.sources.get(value), Node) and source in self.heads.values()
        return is_counter and node.kind == "memory" and self.flow.listing.names[value] in names_in(node.detail)

    def _add_branches(self) -> None:
        joined: set[tuple[Node, Node | Cluster, str]] = set()
        for op, node in self.nodes.items():
            slots = list(op.decl.successors) if len(op.decl.successors) == len(op.successors) > 1 else []
            labels = row(op) if (row := BRANCH_LABELS.get(op.decl)) else [slot.removesuffix("Dest") for slot in slots]
            self.is_thinned |= len(op.successors) > _MAX_BRANCHES
            for number, label in enumerate(op.successors[:_MAX_BRANCHES]):
                target, is_hidden = self.targets.get(label), node.group and not node.lines
                text = labels[number] if labels and not is_hidden else ""
                if target and not (is_hidden and target is node) and (node, target, text) not in joined:
                    joined.add((node, target, text))
                    self.picture.edges.append(Edge(node, target, text, "branch"))

    def _hang_from_heads(self) -> None:
        """What nothing in its frame leads to would float up beside the frame's head, or above it."""
        for frame, head in self.heads.items():
            inside = set(frame.nodes())
            led_to = {edge.target for edge in self.picture.edges if _top(edge.source) in inside}
            loose = [each for each in frame.members[1:] if each not in led_to and _top(each) not in led_to]
            self.picture.edges += [Edge(head, _top(each), kind="placement") for each in loose]

    def _stack_frames(self) -> None:
        """A scope's parameters start below what feeds the scope, or its frame would be pushed aside to fit them."""
        for edge in list(self.picture.edges):
            frame = self.homes.get(edge.target) if isinstance(edge.target, Node) else None
            if frame and not frame.op and isinstance(edge.source, Node) and not edge.source.value:
                parameters = [
                    each for each in frame.members if isinstance(each, Node) and each.value in self.flow.parameters
                ]
                if parameters and edge.kind == "data" and edge.source not in frame.nodes():
                    self.picture.edges += [Edge(edge.source, each, kind="placement") for each in parameters]


def _difference(group: Group) -> str:
    """A stretch that has been cut out of a long row speaks for the odd layers in it."""
    odd = [layer.title for layer in group.layers() if layer.difference] if group.kind == "run" else []
    return shortened(group.difference or ", ".join(odd), _TITLE_WIDTH + 8)


def _top(shape: Node | Cluster) -> Node:
    return shape if isinstance(shape, Node) else _top(shape.members[0])


def _is_body(shape: Node | Cluster, head: Node | None) -> bool:
    return shape is not head and not (isinstance(shape, Node) and shape.value)
