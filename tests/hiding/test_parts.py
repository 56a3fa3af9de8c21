import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

from stegvox.hiding.header import Header, NewerCarrierError
from stegvox.hiding.lsb import from_pcm16, hide_lsb, reveal_lsb, to_pcm16
from stegvox.hiding.recordings import Tape
from stegvox.hiding.transforms import mdct, mixing, pattern, stft

NOISE = np.random.default_rng(0).uniform(-1, 1, 4096).astype(np.float32)


@pytest.mark.parametrize("transform", [mdct(), stft()])
def test_transforms_invert_and_keep_energy(transform):
    frames = transform.analyse(np.pad(NOISE, transform.overlap))
    assert len(frames) == transform.frame_count(len(NOISE))
    np.testing.assert_allclose(transform.synthesise(frames), NOISE, atol=1e-5)
    assert np.sum(frames**2) == pytest.approx(np.sum(NOISE**2), rel=1e-4)


def test_stft_is_scipys_up_to_scale():
    theirs = scipy.signal.stft(NOISE, nperseg=512, noverlap=384, boundary=None)[2].T[:, 1:-1]
    real, imaginary = np.hsplit(stft().analyse(NOISE), 2)
    ours = (real + 1j * imaginary)[:, 1:-1]
    np.testing.assert_allclose(ours / np.linalg.norm(ours), theirs / np.linalg.norm(theirs), atol=1e-6)


@given(st.integers(1, 256))
def test_mixing_is_a_rotation(kept):
    np.testing.assert_allclose(mixing(kept, 256).T @ mixing(kept, 256), np.eye(kept), atol=1e-5)


def test_patterns_never_change():
    # From `printf 'stegvox pilot' | openssl dgst -shake128`. Carriers already written depend on it.
    assert (pattern("pilot", 2) * 32768 - 0.5).astype("<i2").tobytes().hex() == "f5f32a3b"


@given(st.integers(0, 2**32 - 1), st.integers(1000, 768_000), st.integers(1, 2**40), st.integers(0, 159))
def test_header_comes_back_whole_or_not_at_all(identity, rate, samples, flipped):
    header = Header(identity, rate, samples, kept=256, level=30_000, as_float=True)
    bits = header.to_bits().astype(bool)
    assert Header.from_bits(bits) == header
    bits[flipped] ^= True
    assert Header.from_bits(bits) is None


def test_newer_header_is_refused():
    with pytest.raises(NewerCarrierError):
        Header.from_bits(Header(1, 8000, 1, 1, 30_000, False, version=2).to_bits() > 0)


@given(st.lists(st.integers(0, 60), max_size=5), st.lists(st.integers(-20, 80), min_size=1, max_size=6))
def test_tape_reads_like_a_padded_array(cuts, starts):
    tape, padded = Tape(np.split(NOISE[:60], sorted(cuts))), np.pad(NOISE[:60], 100)
    for start in sorted(starts):
        np.testing.assert_array_equal(tape.read(start, start + 17), padded[100 + start : 117 + start])


@given(st.integers(2, 12))
def test_lsb_changes_only_the_low_bits(bits):
    carrier = hide_lsb(to_pcm16(NOISE), NOISE[::-1], bits)
    np.testing.assert_array_equal(carrier >> bits, to_pcm16(NOISE) >> bits)
    assert np.abs(reveal_lsb(from_pcm16(carrier), bits) - NOISE[::-1]).max() <= 1.001 / (2**bits - 2)
