"""The public interface changes only on purpose. docs/interface.md says what it is, and `interface.txt` records it."""

import interface
import pytest


@pytest.fixture(scope="module")
def current():
    return interface.current()


def test_nothing_that_is_recorded_is_gone_or_changed(current):
    if broken := interface.lacking(interface.stored(), current):
        why = "People's notebooks and files rely on these, which a release promised and which no longer hold"
        advice = "Restore them. Or, if users gain, delete them from interface.txt and give the step in CHANGELOG.md."
        pytest.fail("\n".join([f"{why}:", *broken, advice]), pytrace=False)


def test_everything_public_is_recorded(current):
    if new := interface.lacking(current, interface.stored()):
        advice = "If they are meant to be public, record them: python tests/interface.py"
        pytest.fail("\n".join(["These are public, and new:", *new, advice]), pytrace=False)


@pytest.mark.parametrize(
    "later, is_compatible",
    [
        (lambda m, n=1, *, entry=None, more=0: None, True),
        (lambda m, n=1, more=0, *, entry=None: None, True),
        (lambda module, n=1, *, entry=None: None, False),
        (lambda m, more=0, n=1, *, entry=None: None, False),
        (lambda m, n=2, *, entry=None: None, False),
        (lambda m, n=1, *, more, entry=None: None, False),
        (lambda m, n=1: None, False),
    ],
)
def test_only_a_change_that_can_break_a_call_loses_a_fact(later, is_compatible):
    first = interface.parameter_facts(lambda m, n=1, *, entry=None: None)
    assert (interface.lacking({"f": first}, {"f": interface.parameter_facts(later)}) == []) == is_compatible
