import html
import json
import re

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.cli import main
from tensorlab.view.graph import layout
from tensorlab.view.reports import page as report

PROGRAM = """\
// </script><!-- & more
func.func @main(%x: i32) -> i32 attributes {note = "</script>"} {
  %zero = arith.constant 0 : i32
  %a = arith.addi %x, %zero : i32
  %b = arith.subi %a, %zero : i32
  return %b : i32
}
"""


def data_of(path):
    return json.loads(re.search(r'id="trace">(.*?)</script>', path.read_text(encoding="utf-8"))[1])


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.mlir").write_text(PROGRAM)
    return tmp_path / "p.mlir"


def test_a_report_holds_the_input_the_pipeline_the_versions_and_every_picture(source):
    assert main(["view", "p.mlir", "--canonicalize", "-p", "cse"]) == 0
    page = source.with_name("report.html").read_text(encoding="utf-8")
    assert html.escape(PROGRAM) in page and "<dd>canonicalize,cse</dd>" in page and re.search(r"jax \d", page)
    assert page.count("</script>") == 2 and "Left out" not in page
    assert not re.search(r"https?://|^import ", page, re.MULTILINE)
    pictures = data_of(source.with_name("report.html"))["pictures"]
    assert list(pictures) == ["[null, null]", "[0, null]", "[1, null]", "[0, 0]", "[0, 1]"]


def test_a_failing_pass_gives_a_report_up_to_the_failure(source, capsys):
    assert main(["view", "p.mlir", "--canonicalize", "--specialize-shapes=entry=absent", "--cse", "-o", "r.html"]) == 1
    outline = data_of(source.with_name("r.html"))["outline"]
    assert [step["name"] for step in outline["steps"]] == ["canonicalize"]
    assert outline["failure"]["name"].startswith("specialize-shapes") and "absent" in outline["failure"]["error"]
    assert "absent" in capsys.readouterr().err
    assert "canonicalize,specialize-shapes{entry=absent},cse" in source.with_name("r.html").read_text(encoding="utf-8")


def test_the_limits_leave_out_the_last_pictures_and_say_so(tmp_path, monkeypatch):
    trace, path = tl.trace(tl.parse(PROGRAM), "canonicalize"), tmp_path / "r.html"
    trace.save(path, rewrites=1)
    pictures = data_of(path)["pictures"]
    assert list(pictures)[-1] == "[0, 0]" and "the last 1 rewrite<" in path.read_text(encoding="utf-8")
    monkeypatch.setattr(report, "MOST_BYTES", len(pictures["[null, null]"]))
    trace.save(path)
    assert "the last 1 step and 2 rewrites" in path.read_text(encoding="utf-8")


def test_a_large_program_is_rebuilt_for_its_first_rewrites_only(tmp_path, monkeypatch):
    trace, path = tl.trace(tl.parse(PROGRAM), "canonicalize"), tmp_path / "r.html"
    monkeypatch.setattr(report, "MOST_OPS", len([*trace.before.walk()]))
    trace.save(path)
    first, second = (data_of(path)["pictures"][key] for key in ("[0, 0]", "[0, 1]"))
    assert "func.func" in first and "Only the recorded rewrite" not in first
    assert "Only the recorded rewrite" in second and "arith.subi" in second and "func.func" not in second


def test_all_the_rewrites_are_laid_out_by_one_process(tmp_path, monkeypatch):
    batches, render = [], layout.render
    monkeypatch.setattr(layout, "render", lambda sources, kind: batches.append(len(sources)) or render(sources, kind))
    layout.to_svg.cache_clear()
    tl.trace(tl.parse(PROGRAM), "canonicalize").save(tmp_path / "r.html")
    assert batches == [2, 4]


def test_a_report_is_not_written_over_its_program_or_into_a_missing_folder(source, capsys):
    with pytest.raises(SystemExit):
        main(["view", "p.mlir", "-o", "./p.mlir"])
    assert source.read_text() == PROGRAM
    assert main(["view", "p.mlir", "-o", "absent/r.html"]) == 1
    assert "cannot write absent/r.html" in capsys.readouterr().err


def test_a_large_weight_is_left_out_and_a_small_one_is_kept(tmp_path):
    weight, bias = np.arange(1 << 20, dtype=np.float32), np.arange(20, dtype=np.float32)
    m = tl.from_jax(lambda x: (x * weight)[:20] + bias, weight)
    tl.trace(m, "canonicalize,cse").save(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text()
    assert len(text) < 300_000 and "1 large constant of the input" in text
    assert "dense_resource&lt;weight&gt; : tensor&lt;1048576xf32&gt;" in text and "dense&lt;[0.0" in text
