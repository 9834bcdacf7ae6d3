import contextlib
import os
import re
import shutil
import signal
from xml.etree.ElementTree import fromstring

import pytest

import tensorlab as tl
from tensorlab.view import graph_of
from tensorlab.view.graph import layout
from tensorlab.view.graph.diagram import lay_out
from tensorlab.view.graph.picture import Cluster
from tensorlab.view.reports.comparison import Comparison

SCALED = """func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %half = stablehlo.constant dense<0.5> : tensor<f32>
  %halves = stablehlo.broadcast_in_dim %half, dims = [] : (tensor<f32>) -> tensor<4xf32>
  %t = stablehlo.tanh %x : tensor<4xf32>
  %y = stablehlo.multiply %t, %halves : tensor<4xf32>
  return %y : tensor<4xf32>
}"""
NEST = """func.func @main(%n: index, %x: f32) -> f32 {
  %c = arith.constant 1 : index
  %r = scf.for %i = %c to %n step %c iter_args(%a = %x) -> f32 {
    %s = scf.for %j = %c to %i step %c iter_args(%b = %a) -> f32 {
      %next = arith.addf %b, %x : f32
      scf.yield %next : f32
    }
    scf.yield %s : f32
  }
  return %r : f32
}"""
BRANCHES = """"demo.function"() ({
^start(%x: i32):
  "demo.jump"(%x)[^head] : (i32) -> ()
^head(%i: i32):
  "demo.choose"(%i)[^head, ^exit] : (i32) -> ()
^exit:
  "demo.stop"() : () -> ()
}) : () -> ()"""


def words(graph):
    return [
        "".join(text.itertext()).replace("\xa0", " ").strip() for text in fromstring(graph.svg).iterfind(".//{*}text")
    ]


def test_edges_follow_values_and_carry_their_types():
    edges = tl.parse(SCALED).graph().picture.edges
    assert [(edge.source.title, edge.target.title, edge.label) for edge in edges] == [
        ("%x", "tanh", "f32[4]"),
        ("tanh", "multiply", "f32[4]"),
        ("multiply", "return", "f32[4]"),
    ]


def test_constants_and_their_broadcasts_fold_into_their_users():
    shown = words(tl.parse(SCALED).graph())
    assert "%t, 0.5" in shown
    assert not any("constant" in word or "broadcast" in word for word in shown)


def test_boxes_show_attributes_and_the_order_of_operands():
    module = tl.parse("""func.func @main(%x: tensor<4xf32>, %y: tensor<4xf32>) {
      %a = stablehlo.add %x, %y : tensor<4xf32>
      %b = stablehlo.subtract %y, %x : tensor<4xf32>
      %c = stablehlo.broadcast_in_dim %a, dims = [1] : (tensor<4xf32>) -> tensor<2x4xf32>
      %d = stablehlo.tanh %x {my.file = "a.txt"} : tensor<4xf32>
      return
    }""")
    details = [node.detail for node in module.graph().picture.root.nodes() if node.op]
    assert details == ["", "%y, %x", "dims = [1]", '%x {my.file = "a.txt"}']


def test_regions_nest_as_clusters():
    cluster, titles = tl.parse(NEST).graph().picture.root, []
    while cluster := next((member for member in cluster.members if isinstance(member, Cluster)), None):
        titles.append(cluster.op.name)
    assert titles == ["func.func", "scf.for", "scf.for"]


def test_branches_join_blocks():
    graph = tl.parse(BRANCHES).graph()
    branches = [(edge.source.title, edge.target.title) for edge in graph.picture.edges if edge.kind == "branch"]
    assert branches == [("demo.jump", "^head"), ("demo.choose", "^head"), ("demo.choose", "^exit")]
    assert "^exit" in words(graph)


def test_the_edges_of_a_switch_name_its_cases():
    graph = tl.parse("""func.func @main(%x: i32) {
        cf.switch %x : i32, [default: ^a, 1: ^b, -42: ^a]
      ^a: return
      ^b: return }""").graph(kind="blocks")
    assert [edge.label for edge in graph.picture.edges] == ["default", "1", "-42"]


def test_a_forall_shows_its_counters_and_what_it_inserts():
    graph = tl.parse("""func.func @main(%t: tensor<8xf32>, %x: tensor<4xf32>) -> tensor<8xf32> {
      %r = scf.forall (%i) = (0) to (8) step (4) shared_outs(%o = %t) -> tensor<8xf32> {
        scf.forall.in_parallel {
          tensor.parallel_insert_slice %x into %o[%i] [4] [1] : tensor<4xf32> into tensor<8xf32>
        }
      }
      return %r : tensor<8xf32> }""").graph()
    assert "%x into %o[%i] [4] [1]" in words(graph)
    assert any(word.startswith("(%i) = (0) to (8)") for word in words(graph))


def test_a_contraction_of_vectors_shows_its_subscripts():
    graph = tl.parse("""func.func @main(%a: vector<2x3xf32>, %x: vector<3xf32>, %y: vector<2xf32>) -> vector<2xf32> {
      %r = vector.contract {iterator_types = ["parallel", "reduction"],
          indexing_maps = [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (k)>, affine_map<(m, k) -> (m)>]}
          %a, %x, %y : vector<2x3xf32>, vector<3xf32> into vector<2xf32>
      return %r : vector<2xf32> }""").graph()
    assert "%a[i,j], %x[j] → %y[i]" in words(graph)


def test_every_part_of_a_program_has_a_graph():
    main = tl.parse(SCALED)["main"]
    tanh = main.body.ops[2]
    for part in main, main.regions[0], main.body, tanh:
        assert {"%t = tanh", "%x"} <= set(words(part.graph()))
    assert words(tanh.result.graph()) == ["%t", "f32[4]"]


def test_names_stay_text():
    module = tl.parse(r"""func.func @"<b>&amp;\\N\0A\FF]]>"() { "<i>.\\G"() : () -> ()  return }""")
    assert words(module.graph()) == ["@<b>&amp;\\N\ufffd\ufffd]]>", "<i>.\\G"]


def test_deep_nests_are_cut_off_and_say_so():
    module = tl.parse('"demo.nest"() ({' * 200 + '"demo.leaf"() : () -> ()' + "}) : () -> ()" * 200)
    graph = module.graph()
    assert graph.picture.note == f"{201 - words(graph).count('demo.nest')} more ops not drawn."


def test_layout_needs_no_system_graphviz(monkeypatch, capfd):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    layout.to_svg.cache_clear()
    assert "%t = tanh" in words(tl.parse(SCALED).graph())
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("has_dot", [True, False])
def test_graphs_that_share_a_process_look_as_they_do_alone(monkeypatch, has_dot):
    if not has_dot:
        monkeypatch.setattr(shutil, "which", lambda name: None)
    layout.to_svg.cache_clear()
    programs = [SCALED, NEST, '"demo.op"() {note = "</svg><svg"} : () -> ()']
    alone, together = ([tl.parse(text).graph() for text in programs] for _ in range(2))
    lay_out(together)
    for one, other in zip(alone, together, strict=True):
        assert re.sub(r' id="[^"]*"', "", one.svg) == re.sub(r' id="[^"]*"', "", other.svg)


def test_a_layout_that_runs_out_of_time_leaves_the_text(monkeypatch):
    monkeypatch.setattr(layout, "TIMEOUT_SECONDS", 0)
    layout.to_svg.cache_clear()
    module = tl.parse(SCALED)
    with pytest.raises(tl.Error, match="did not finish"):
        _ = module.graph().svg
    html = module._repr_mimebundle_()["text/html"]
    assert "No picture" in html and "stablehlo.tanh" in html


def test_unranked_tensors_and_typed_operands_read_briefly():
    source = tl.from_toy("def main() { print(transpose([1, 2])); }").graph().source
    assert "f64[*&#93;" in source and ">const f64[2&#93;<" in source


def test_a_diff_that_only_removes_still_draws_what_is_left():
    source = "def main() { var a = transpose([[1, 2], [3, 4]]) + [[1, 2], [3, 4]]; print(a * a); }"
    loops = tl.apply(tl.from_toy(source), "toy-shape-inference,cse,convert-toy-to-affine,cse")
    _, after = Comparison(tl.diff(loops, tl.apply(loops, "affine-loop-fusion,affine-scalrep"))).pictures(18)
    assert "mulf" in [node.title for node in after.root.nodes()]


def memory_order(body):
    module = tl.parse(f"func.func @main(%a: memref<f32>, %b: memref<f32>, %x: f32) {{ {body} return }}")
    ops = module["main"].body.ops
    edges = [edge for edge in module.graph().picture.edges if edge.kind == "memory"]
    return sorted((ops.index(edge.source.op), ops.index(edge.target.op)) for edge in edges)


@pytest.mark.parametrize(
    ("accesses", "order"),
    [
        ("store a, load a", [(0, 1)]),
        ("load a, load a, store a", [(0, 2), (1, 2)]),
        ("store a, store a, store a", [(0, 1), (1, 2)]),
        ("store a, load b", []),
    ],
)
def test_accesses_that_may_meet_are_ordered(accesses, order):
    spellings = {"store": "memref.store %x, %{1}[] : memref<f32>", "load": "%{0} = memref.load %{1}[] : memref<f32>"}
    steps = [access.split() for access in accesses.split(", ")]
    assert memory_order("\n".join(spellings[verb].format(n, name) for n, (verb, name) in enumerate(steps))) == order


def test_order_that_values_already_give_is_not_drawn_again():
    assert memory_order("%0 = memref.load %a[] : memref<f32>  memref.store %0, %a[] : memref<f32>") == []


def test_loops_are_ordered_by_what_happens_inside_them():
    loop = "affine.for %i = 0 to 4 { memref.store %x, %a[] : memref<f32> }"
    assert memory_order(f"{loop} {loop.replace('%a', '%b')} {loop}") == [(0, 2)]


def test_blocks_make_a_control_flow_graph():
    picture = graph_of(tl.apply(tl.parse(NEST), "convert-scf-to-cf"), kind="blocks").picture
    blocks = picture.root.nodes()
    assert len(blocks) == 7 and {edge.kind for edge in picture.edges} == {"branch"}
    assert sum(blocks.index(edge.target) < blocks.index(edge.source) for edge in picture.edges) == 2
    assert any("addf" in line for block in blocks for line in block.lines)


def test_a_call_graph_counts_calls_and_survives_recursion():
    module = tl.parse("""
      func.func private @f() { call @f() : () -> ()  return }
      func.func @main() { call @f() : () -> ()  call @f() : () -> ()  return }""")
    graph = graph_of(module, kind="calls")
    edges = [(edge.source.title, edge.target.title, edge.label[:1]) for edge in graph.picture.edges]
    assert edges == [("@main", "@f", "2"), ("@f", "@f", "")] and "@main" in words(graph)


@pytest.mark.parametrize("has_dot", [True, False])
def test_saved_files_have_a_legend(tmp_path, monkeypatch, has_dot):
    if not has_dot:
        monkeypatch.setattr(shutil, "which", lambda name: None)
    layout.to_svg.cache_clear()
    graph = tl.parse(SCALED).graph()
    for suffix, start in ("svg", b"<svg"), ("dot", b"digraph"), ("png", b"\x89PNG"):
        graph.save(tmp_path / f"x.{suffix}")
        content = (tmp_path / f"x.{suffix}").read_bytes()
        assert content.startswith(start) and (suffix == "png" or b"elementwise" in content)


def test_saving_explains_a_wrong_path(tmp_path):
    graph = tl.parse(SCALED).graph()
    with pytest.raises(tl.Error, match=r"\.svg, \.png or \.dot"):
        graph.save(tmp_path / "x.gif")
    with pytest.raises(tl.Error, match="cannot write"):
        graph.save(tmp_path / "missing" / "x.dot")


def test_an_interrupt_stops_the_layout_and_its_process(tmp_path, monkeypatch):
    slow = tmp_path / "dot"
    slow.write_text(f"#!/bin/sh\ncat > /dev/null\necho $$ > {tmp_path}/pid\nkill -INT {os.getpid()}\nexec sleep 60\n")
    slow.chmod(0o755)
    monkeypatch.setattr(shutil, "which", lambda name: str(slow))
    layout.to_svg.cache_clear()
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            _ = tl.parse(SCALED).graph().svg
    finally:
        signal.signal(signal.SIGINT, handler)
    with contextlib.suppress(ChildProcessError):  # It may have been waited for already.
        _, status = os.waitpid(int((tmp_path / "pid").read_text()), 0)
        assert os.WTERMSIG(status) == signal.SIGKILL


def details(text):
    return [node.detail for node in tl.parse(text).graph().picture.root.nodes() if node.op]


@pytest.mark.parametrize(
    ("type", "number"),
    [
        ("f32", "123456.0"),
        ("f32", "1.000001"),
        ("f32", "0.1"),
        ("f32", "-0.0"),
        ("f32", "3.4028235e+38"),
        ("f64", "0.30000000000000004"),
        ("f16", "0.1"),
        ("bf16", "4096.0"),
        ("i64", "9007199254740993"),
        ("complex<f32>", "(0.1,-2.0)"),
    ],
)
def test_a_constant_has_the_fewest_digits_that_read_back(type, number):
    assert details(f"""func.func @main(%x: tensor<{type}>) {{
      %c = stablehlo.constant dense<{number}> : tensor<{type}>
      %y = stablehlo.add %x, %c : tensor<{type}>
      return }}""") == [f"%x, {number}"]


@pytest.mark.parametrize("operands", ["%a, %b", "%b, %a"])
def test_a_product_shows_its_operands_in_order(operands):
    text = f"""func.func @main(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>) {{
      %0 = stablehlo.dot_general {operands}, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT]
        : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
      return }}"""
    assert details(text) == [f"{operands}, contracting_dims = [1] x [0]"]
    assert details(text.replace("DEFAULT", "HIGHEST"))[0].startswith(f"{operands}, contracting [1] x [0], precision")
    texts = fromstring(tl.parse(text).graph().svg).iterfind(".//{*}text")
    across = {each.text: float(each.get("x")) for each in texts}
    assert sorted(["%a", "%b"], key=across.get) == operands.split(", ")


def test_a_composite_is_titled_by_its_name():
    module = tl.parse("""
      func.func private @f(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }
      func.func @main(%x: tensor<f32>) {
        %y = stablehlo.composite "jax.nn.relu" %x {decomposition = @f} : (tensor<f32>) -> tensor<f32>
        return }""")
    assert [(node.title, node.detail) for node in module["main"].graph().picture.root.nodes()][1:] == [("relu", "")]


def calls(subject):
    return [(edge.source.title, edge.target.title) for edge in subject.graph(kind="calls").picture.edges]


def test_a_call_graph_keeps_nested_modules_apart():
    inner = "func.func @f() { func.call @g() : () -> ()  return }  func.func @g() { return }"
    module = tl.parse(f"module @a {{ {inner} }} module @b {{ {inner} }} module {{ {inner} }} {inner}")
    assert {("@a::@f", "@a::@g"), ("@b::@f", "@b::@g"), ("@f", "@g")} < set(calls(module))
    assert len(module.graph(kind="calls").picture.root.nodes()) == 8


def test_a_callee_outside_the_subject_is_a_stub():
    main = tl.parse("func.func private @w()  func.func @main() { call @w() : () -> ()  return }")["main"]
    assert calls(main) == [("@main", "@w")] and "defined elsewhere" in words(main.graph(kind="calls"))


def test_blocks_name_their_arguments_and_all_operands():
    graph = tl.parse("""func.func private @ext(i32) -> i32
      func.func @main(%n: i32, %c: i1) -> i32 {
        %t = call @ext(%n) : (i32) -> i32
        cf.cond_br %c, ^b, ^e
      ^b: return %t : i32
      ^e: return %n : i32 }""").graph(kind="blocks")
    assert {"entry(%n, %c)", "%t = call @ext(%n)", "cond_br %c, ^b, ^e", "return %t"} <= set(words(graph))
    assert graph.source.count("taillabel") == 2


def test_saving_expands_the_home_folder_and_refuses_what_is_no_path(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    graph = tl.parse(SCALED).graph()
    graph.save("~/x.dot")
    assert (tmp_path / "x.dot").exists()
    for path in 3, None, "~/\0.dot":
        with pytest.raises(tl.Error, match=r"a file's name|cannot write"):
            graph.save(path)


@pytest.mark.parametrize(
    "text",
    [
        "scf.for %k = %i to %i step %i { } {demo.mark}",
        "affine.for %k = 0 to 4 { } {demo.mark}",
        "scf.while : () -> () { scf.condition(%c) } do { scf.yield } attributes {demo.mark}",
        '"demo.box"() ({ "demo.end"() : () -> () }) {demo.mark} : () -> ()',
        "%r = stablehlo.while(%v = %t) : tensor<i1> attributes {demo.mark}"
        " cond { stablehlo.return %v : tensor<i1> } do { stablehlo.return %v : tensor<i1> }",
        '%r = "stablehlo.case"(%n) ({ stablehlo.return %t : tensor<i1> }) {demo.mark} : (tensor<i32>) -> tensor<i1>',
        "return } func.func @f() attributes {demo.mark} {",
    ],
)
def test_an_op_with_regions_shows_its_attributes_once(text):
    module = tl.parse(f"func.func @main(%c: i1, %i: index, %t: tensor<i1>, %n: tensor<i32>) {{ {text}\nreturn }}")
    assert module.graph().source.count("demo.mark") == 1
