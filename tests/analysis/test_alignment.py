import random
from itertools import pairwise

import pytest

from tensorlab.analysis.diff.alignment import align


def longest_common_length(a, b):
    lengths = [0] * (len(b) + 1)
    for item in a:
        above = list(lengths)
        for j, other in enumerate(b):
            lengths[j + 1] = above[j] + 1 if item == other else max(above[j + 1], lengths[j])
    return lengths[-1]


def assert_is_common_subsequence(pairs, a, b):
    assert all(a[i] == b[j] for i, j in pairs)
    assert all(i < next_i and j < next_j for (i, j), (next_i, next_j) in pairwise(pairs))


@pytest.mark.parametrize("length", [0, 1, 3, 10, 60, 400])
def test_any_two_sequences_give_a_common_subsequence(length):
    rng = random.Random(length)
    for _ in range(20):
        a, b = ([rng.randrange(5) for _ in range(rng.randint(0, length))] for _ in "ab")
        assert_is_common_subsequence(align(a, b), a, b)


def test_short_sequences_give_the_longest_one():
    rng = random.Random(0)
    for _ in range(300):
        a, b = ([rng.randrange(4) for _ in range(rng.randint(0, size))] for size in (3, 12))
        assert len(align(a, b)) == len(align(b, a)) == longest_common_length(a, b)


def test_deletions_from_a_repetitive_sequence_leave_the_rest_paired():
    rng = random.Random(1)
    a = [0, 1, 2, 1, 3] * 2000
    b = [item for item in a if rng.random() > 0.02]
    pairs = align(a, b)
    assert_is_common_subsequence(pairs, a, b)
    assert len(pairs) >= 0.99 * len(b)


def test_one_item_that_moved_far_does_not_hide_the_rest():
    middle = [0, 1] * 100
    assert len(align(["moved", *middle], [*middle, "moved"])) == len(middle)
