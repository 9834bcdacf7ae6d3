"""Linear forms gather like terms, and are equal whatever the order of their terms."""

from tensorlab.ir.linear import Linear, combination


def test_like_terms_are_gathered_and_those_that_cancel_go():
    a, b = Linear({"i": 2, "n": 1}, 3), Linear({"i": 1, "j": 4}, -1)
    assert a.plus(b, -2) == Linear({"n": 1, "j": -8}, 5)
    assert combination([(a, 1), (a, -1)], 7).number == 7 and a.number is None


def test_substituting_can_make_terms_alike():
    form = Linear({"i": 2, "j": 3}, 1).substitute(lambda term: Linear({"k": 1}, 10 if term == "j" else 0))
    assert form == Linear({"k": 5}, 31)


def test_the_order_of_the_terms_does_not_tell_forms_apart():
    assert len({Linear({"i": 1, "j": 2}), Linear({"j": 2, "i": 1})}) == 1
