from tensorlab.backends.native.context import facts_inside as inside  # noqa


def given(facts, condition, holds=True):  # type: ignore
    return facts.given(condition, holds) if facts.never_wraps(condition) else facts
