"""The views of timings and comparisons, on made-up samples."""

from xml.etree import ElementTree

import tensorlab as tl
from tensorlab.timing import Comparison, Timings
from tensorlab.timing.results import Estimates, Timing
from tensorlab.view.reports.timings import ComparisonView, TimingsView, chart

SVG = "{http://www.w3.org/2000/svg}"


def timings(name="after", stall=1e-3, **fields):
    before = Timing("before", (4e-3,) * 20, 2, 0.25, Estimates(1234567, 0, 64, None))
    return Timings((before, Timing(name, (1e-3,) * 19 + (stall,))), "cpu", "no arguments", **fields)


def test_only_the_html_has_times():
    view = TimingsView(timings())
    assert view.text() == "Timed before, after on no arguments.\nafter is faster than before."
    for figure in "4\N{MULTIPLICATION SIGN} faster", "4 ms", "250 ms", "1,234,567":
        assert figure in view.html()


def test_the_chart_is_to_scale_and_counts_what_lies_beyond_it():
    svg = ElementTree.fromstring(chart(timings(stall=60)))
    places = [float(dot.get("cx")) for dot in svg.iter(SVG + "circle")]
    assert places == [places[0]] * 20 + [places[0] / 4] * 19
    assert "1 more →" in svg.itertext()


def test_names_are_escaped():
    assert "<b>&" in ElementTree.fromstring(chart(timings("<b>&"))).itertext()
    assert "<b>" not in TimingsView(timings("<b>&")).html()


def test_a_difference_in_results_comes_first_and_no_gain_is_claimed():
    a, b = (tl.parse(f"func.func @main() -> i8 {{ %c = arith.constant {n} : i8 return %c : i8 }}") for n in (1, 2))
    view = ComparisonView(Comparison(tl.diff(a, b), tl.check(a, b), timings(results_differ=True)))
    for shown in view.text(), view.html():
        assert shown.index("is 2, not 1") < shown.index("no speed-up is claimed")
        assert "faster" not in shown
    assert "Not timed: why" in ComparisonView(Comparison(tl.diff(a, b), tl.check(a, b), None, "why")).text()
