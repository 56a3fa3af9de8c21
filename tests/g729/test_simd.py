"""The vector operations that are algorithms of their own, against NumPy."""

import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stegvox.core.simd import load, logarithms, store, two_least


@numba.njit
def take_logarithms(values):
    for at in range(0, len(values), 10):
        store(values, at, logarithms(load(values, at, 10)))


@numba.njit
def find_two_least(values):
    return two_least(load(values, 0, 16))


def test_logarithms_are_as_exact_as_float32():
    values = np.geomspace(1e-30, 1e30, 10_000).astype(np.float32)
    expected = np.log(values.astype(np.float64))
    take_logarithms(values)
    np.testing.assert_allclose(values, expected, rtol=2e-7, atol=2e-7)


@given(st.lists(st.integers(-9, 9), min_size=16, max_size=16))
def test_the_two_least_are_found_wherever_they_lie_and_when_they_tie(values):
    assert list(find_two_least(np.array(values, np.float32))) == sorted(values)[:2]
