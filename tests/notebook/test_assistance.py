"""Tab and Shift-Tab. In each cell, `‸` marks the cursor."""

import inspect
import random

import pytest
from IPython.core.completer import provisionalcompleter
from IPython.core.interactiveshell import InteractiveShell
from jupyter_client.manager import start_new_kernel
from traitlets.config import Config

import tensorlab as tl
from tensorlab.ir import Mutator
from tensorlab.notebook.completion import complete
from tensorlab.notebook.cursor import cursor_at
from tensorlab.notebook.documentation import explain

SWAP = tl.rule("arith.addi(x, y) -> arith.subi(x, y)")


class Touchy:
    def __getattribute__(self, name):
        raise AssertionError(f"completion asked for {name}")


VARIABLES = {"my_rule": SWAP, "my_rules": [SWAP, "cse"], "my_class": type("Mine", (Mutator,), {})}
VARIABLES |= {"my_number": 3, "my_list": [1], "my_import": random.choice, "my_proxy": Touchy()}
VARIABLES["my_module"] = tl.parse("module {}")

MLIR = """%%tensorir m
func.func private @helper(%other: i32) -> i32 {
  return %other : i32
}
func.func @main(%x: i32, %n: index) -> i32 {
  // %remark = arith.constant 0 : i32
  %one = arith.constant {note = "%string }"} 1 : index
  %pair:2 = scf.for %i = %one to %n step %one
      iter_args(%a = %x, %b = %x) -> (i32, i32) {
    %inner = arith.addi %a, LOOP : i32
    scf.yield %inner, %b : i32, i32
  }
  %sum = arith.addi %pair#0, AFTER : i32
  cf.br ^end(%sum : i32)
^end(%last: i32):
  %called = call @missing(BLOCK) : (i32) -> i32
  return %last : i32
}
memref.global "private" constant @table : memref<1xi32> = dense<0>"""

TOY = """%%tensorir --lang toy
struct Pair { var left; var right; }
def twice(other) { return other + other; }
def main(first, Pair second) {
  Pair both = {[1], [2]};  # var remark = 1;
  var third<1> = [3];
  var fourth = HERE;
}"""


def cursor(cell):
    return cursor_at(cell.replace("‸", ""), cell.index("‸"))


def offers(cell):
    found = complete(cursor(cell), VARIABLES)
    assert found is None or cell.partition("‸")[0].endswith(found.typed)
    return found and list(found.kinds)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("--s‸", "--show"),
        (
            "m -p cse -o x --lang mlir --run --backend jax ‸",
            "--within --show --widget --check --prove --reduce --time --entry --device",
        ),
        ("m --run x --b‸", "--backend"),
        ("m -p cse --w‸", "--within --widget"),
        ("m --show ‸", "graph text diff ast none"),
        ("m -p cse --check s‸", "strict"),
        ("m -p cse --check --t‸", "--time"),
        ("m --lang=t‸", "toy"),
        ("m --run --backend r‸", "reference"),
        ("m --run --device c‸", "cpu"),
        ("m --run --device my_n‸", "my_number"),
        ("m --run 1 abs(my_n‸", "my_number"),
        ("m -o ‸", ""),
        ("m -p canoni‸ --show text", "canonicalize"),
        ("m -p cse,symbol-d‸", "symbol-dce"),
        ("m -p='cse, func.func(canoni‸", "canonicalize"),
        ("m -p cse,my‸", "my_class my_rule my_rules"),
        ("m -p specialize-shapes{shapes=2x3 e‸", "entry="),
        ("m -p specialize-shapes{entry=e‸", ""),
        ("m -p specialize-shapes{shapes=2x3 entry=f},canoni‸", "canonicalize"),
        ("m -p zzz‸", ""),
    ],
)
@pytest.mark.parametrize("magic", ["%%tensorir", "\n%%tensorir", "if m:\n    %tensorir"])
def test_options_and_their_values_complete(magic, line, expected):
    assert offers(f"{magic} {line}\nmore") == expected.split()


@pytest.mark.parametrize("line", ["mod‸", "models/a‸", "m --run np.on‸"])
def test_attributes_and_paths_are_left_to_ipython(line):
    assert offers(f"%tensorir {line}") is None


def test_the_line_magic_completes_modules():
    assert offers("%tensorir my‸") == ["my_module"]


@pytest.mark.parametrize("cell", ["pri‸", "%%tensor‸", "%%tensorirs -p ‸", "%%time\nx‸", "%tensorir m\nx‸"])
def test_python_is_not_ours(cell):
    assert cursor(cell) is None


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("%0 = stablehlo.multi‸", "stablehlo.multiply"),
        ('%0, %1 = "arith.addui_e‸', "arith.addui_extended"),
        ("%0 = dot_gen‸", "stablehlo.dot_general"),
        ("func.func @f() { scf.yi‸", "scf.yield"),
        ("%0 = stablehlo.reduce(%x init: %y) applies stablehlo.maxi‸", "stablehlo.maximum"),
        ("func.func @f(%x: ten‸", "tensor<"),
        ("func.func @f() -> ind‸", "index"),
        ("%0 = arith.addf %x, %x : tensor<4x?xbf‸", "bf16"),
        ("%0 = shape.const_size 1 : !shape.si‸", "!shape.size"),
        ("%0 = arith.addf ten‸", ""),
        ("// arith.add‸", ""),
    ],
)
def test_ops_and_types_complete_where_they_may_stand(line, expected):
    assert offers(f"%%tensorir\n  {line}") == expected.split()


@pytest.mark.parametrize(
    ("place", "typed", "expected"),
    [
        ("LOOP", "%", "%b %a %i %one %n %x"),
        ("AFTER", "%", "%pair#1 %pair#0 %one %n %x"),
        ("AFTER", "%pair#", "%pair#1 %pair#0"),
        ("BLOCK", "%", "%last %sum %pair#1 %pair#0 %one %n %x"),
        ("BLOCK", "@", "@helper @main @table"),
    ],
)
def test_only_names_in_scope_complete(place, typed, expected):
    assert offers(MLIR.replace(place, f"{typed}‸")) == expected.split()


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("", "third both second first twice main print transpose Pair def return struct var"),
        ("t", "third twice transpose"),
        ("both.", "left right"),
        ("1; # t", ""),
    ],
)
def test_a_toy_cell_completes_its_own_words(typed, expected):
    assert offers(TOY.replace("HERE", f"{typed}‸")) == expected.split()


def test_an_op_is_documented_from_its_declaration():
    dialect = tl.Dialect("assisted")
    parts = {"operands": {"x": "tensor", "rest*": "index"}, "results": {"y": "float"}, "attrs": {"axis": "i64"}}
    dialect.op("pick", "Picks one.", **parts, defaults={"axis": 0}, traits="pure")
    assert offers("%%tensorir\nassisted.‸") == ["assisted.pick"]
    for line in "%0 = assis‸ted.pick %x", '%0 = "assisted.pick"(%x, ‸':
        assert explain(cursor(f"%%tensorir\n{line}")).splitlines() == [
            "assisted.pick(x, rest*) -> y",
            "",
            "Picks one.",
            "",
            "Operands    x: a tensor",
            "            rest: index (any number)",
            f"Attributes  axis: {dialect.ops['pick'].attrs['axis'].kind.description} (by default 0 : i64)",
            "Results     y: a float",
            "Traits      pure",
        ]


def test_every_op_and_pass_has_documentation():
    for name, decl in tl.ops().items():
        text = explain(cursor(f"%%tensorir\n‸{name}"))
        assert text.startswith(f"{name}(") and inspect.cleandoc(decl.doc) in text
    for name, found in tl.passes().items():
        assert explain(cursor(f"%tensorir m -p cse,{name[:2]}‸{name[2:]},cse")).endswith(f"\n\n{found.doc}")
    assert explain(cursor("%%tensorir\n  ret‸urn")).startswith("func.return(")
    assert explain(cursor(TOY.replace("HERE", "transpose(‸"))).startswith("toy.transpose(")
    assert explain(cursor("%%tensorir -p specialize-shapes‸")).startswith("specialize-shapes{shapes=<str> entry=<str>}")


@pytest.mark.parametrize("program", [MLIR, TOY, "%tensorir m -p 'cse, specialize-shapes{entry=f}' --run x --show text"])
def test_no_half_written_cell_makes_it_raise(program):
    generator = random.Random(0)
    for position in range(len(program) + 1):
        cell = program[:position] + "".join(generator.choices("{}%@!\"'\\#^(.=-: \n\0é", k=generator.randrange(4)))
        if found := cursor_at(cell + program[position + generator.randrange(9) :], len(cell)):
            completions = complete(found, VARIABLES)
            assert completions is None or cell.endswith(completions.typed)
            assert isinstance(explain(found), str | None)


def test_a_terminal_completes_after_loading_twice(tmp_path, capsys):
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}), ipython_dir=str(tmp_path))
    try:
        shell.run_cell("%load_ext tensorlab\n%reload_ext tensorlab\ndef cse_twice(m): ...").raise_error()
        for cell, expected in ("%tensorir m -p cs", ["cse", "cse_twice"]), ("%%tensorir\nscf.yi", ["scf.yield"]):
            with provisionalcompleter():
                assert [each.text for each in shell.Completer.completions(cell, len(cell))] == expected
        assert len(shell.Completer.custom_matchers) == 1 and capsys.readouterr().err == ""
    finally:
        shell.restore_sys_module_state()
        InteractiveShell.clear_instance()


def test_a_kernel_answers_for_the_magic_and_still_for_python(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    manager, client = start_new_kernel(cwd=str(tmp_path))

    def ask(request, cell):
        return request(cell, reply=True, timeout=60)["content"]

    try:
        assert ask(client.execute, "%load_ext tensorlab\n%reload_ext tensorlab\nzebra = 1")["status"] == "ok"
        reply = ask(client.complete, "%%tensorir -p cse,canoni")
        assert (reply["matches"], reply["cursor_start"], reply["cursor_end"]) == (["canonicalize"], 18, 24)
        assert ask(client.complete, "%%tensorir\nzeb")["matches"] == []
        assert ask(client.complete, "%tensorir m\nzeb")["matches"] == ["zebra"]
        assert ask(client.inspect, "%%tensorir\narith.addi")["data"]["text/plain"].startswith("arith.addi(lhs, rhs)")
        assert not ask(client.inspect, "%%tensorir\nzebra")["found"] and ask(client.inspect, "zebra")["found"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
