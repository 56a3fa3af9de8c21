import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stegvox.core.keys import Key
from stegvox.embedding.coders import NO_SYMBOL, Coder, Hamming, Trellis

KEY = Key(bytes(32))


def embedded(coder, count, rate, costs=None):
    random = np.random.default_rng(count)
    symbols = random.integers(2, size=count, dtype=np.int8)
    message = random.integers(2, size=coder.capacity(count, rate), dtype=np.int8)
    costs = np.ones(count, np.float32) if costs is None else costs
    return symbols, message, coder.encode(symbols.copy(), costs, message, rate, KEY)


@pytest.mark.parametrize("coder", [Coder(), Hamming(2), Hamming(4), Trellis()])
@given(count=st.integers(0, 4000), rate=st.floats(0.001, 1))
def test_a_coder_returns_its_message_and_never_guesses_a_lost_bit(coder, count, rate):
    _, message, changed = embedded(coder, count, rate)
    assert np.array_equal(coder.decode(changed, rate, KEY), message)
    changed = np.where(np.arange(count) % 97 == 5, NO_SYMBOL, changed).astype(np.int8)
    decoded = coder.decode(changed, rate, KEY)
    assert np.all((decoded == message) | (decoded == NO_SYMBOL))


def test_a_hamming_code_changes_at_most_one_symbol_of_a_group():
    symbols, _, changed = embedded(Hamming(3), 7000, 1)
    assert set((symbols != changed).reshape(-1, 7).sum(axis=1)) == {0, 1}


def test_the_trellis_comes_close_to_the_bound_of_4_54_bits_a_change_at_half_a_bit():
    symbols, message, changed = embedded(Trellis(), 40_000, 0.5)
    assert 3.8 < len(message) / np.count_nonzero(symbols != changed) < 4.54


def test_the_trellis_avoids_dear_symbols():
    costs = np.where(np.arange(20_000) % 3, np.inf, 1).astype(np.float32)
    symbols, _, changed = embedded(Trellis(), len(costs), 0.1, costs)
    assert costs[symbols != changed].max() == 1
