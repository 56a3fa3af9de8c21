import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

from stegvox.core.audio import from_pcm16, to_pcm16
from stegvox.hiding.buffer import BlockBuffer
from stegvox.hiding.designs.faint import _packets
from stegvox.hiding.header import Header, NewerCarrierError
from stegvox.hiding.keying import Keyed, Unkeyed
from stegvox.hiding.lsb import hide_lsb, reveal_lsb
from stegvox.hiding.modems.band_lattice import interleave, interleaved_spans
from stegvox.hiding.modems.shaping import with_remainders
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


@pytest.mark.parametrize("keying", [Unkeyed(), Keyed.of(None)])
@given(st.integers(0, 2**32 - 1), st.integers(1000, 768_000), st.integers(1, 2**40), st.integers(0, 255))
def test_header_comes_back_whole_or_not_at_all(keying, identity, rate, samples, flipped):
    header = Header(identity, rate, samples, kept=256, level=30_000, as_float=True, stereo=flipped % 2 == 0)
    bits = keying.seal(header, np.random.default_rng(flipped).bytes).bits.astype(bool)
    assert keying.open(bits).header == header
    bits[flipped % len(bits)] ^= True
    assert keying.open(bits) is None


def test_newer_header_is_refused():
    with pytest.raises(NewerCarrierError):
        Header.from_bytes(Header(1, 8000, 1, 1, 30_000, False).to_bytes(version=3))


@given(st.integers(1, 400))
def test_interleaving_covers_every_frame_once_and_inverts(frames):
    edges = np.array(list(interleaved_spans(frames, range(frames))))
    assert [0, *edges[:, 1]] == [*edges[:, 0], frames]
    span = NOISE[: 20 * (edges[-1, 1] - edges[-1, 0])].reshape(-1, 20)
    np.testing.assert_array_equal(interleave(interleave(span), undo=True), span)


@given(st.integers(1, 12), st.sampled_from([1, 300, 60_000]))
def test_shaped_samples_have_their_remainders_and_stay_below_the_ceiling(depth, level):
    frames = (NOISE.cumsum() * level / 20).clip(-32_768, 32_767).astype(np.int32).reshape(-1, 256)
    moduli = np.full_like(frames, 1 << depth)
    remainders = np.random.default_rng(depth).integers(moduli, dtype=np.int32)
    moved = with_remainders(frames, remainders, moduli, NOISE, 32_766)
    np.testing.assert_array_equal(moved % moduli, remainders)
    assert np.abs(moved[moved != frames]).max() <= 32_766 and np.abs(moved - frames).max() <= 2 << depth


@given(st.lists(st.tuples(st.integers(1, 30), st.booleans()), max_size=12), st.integers(1, 9))
def test_packets_are_whole_or_missing_whichever_records_are_lost(records, size):
    payload, places = bytes(range(256)) * 2, np.cumsum([0] + [length for length, _ in records]).tolist()
    arrived = [
        (at, payload[at : at + length]) for at, (length, kept) in zip(places, records, strict=False) if kept
    ]
    held = {at + k for at, content in arrived for k in range(len(content))}
    whole = {
        n: payload[n * size :][:size] for n in range(360) if held >= set(range(n * size, (n + 1) * size))
    }
    assert {n: packet for n, packet in enumerate(_packets(arrived, size)) if packet} == whole


@given(st.lists(st.integers(0, 60), max_size=5), st.lists(st.integers(-20, 80), min_size=1, max_size=6))
def test_a_buffer_reads_like_a_padded_array(cuts, starts):
    buffer, padded = BlockBuffer(np.split(NOISE[:60], sorted(cuts))), np.pad(NOISE[:60], 100)
    for start in sorted(starts):
        np.testing.assert_array_equal(buffer.read(start, start + 17), padded[100 + start : 117 + start])


@given(st.integers(2, 12))
def test_lsb_changes_only_the_low_bits(bits):
    carrier = hide_lsb(to_pcm16(NOISE), NOISE[::-1], bits)
    np.testing.assert_array_equal(carrier >> bits, to_pcm16(NOISE) >> bits)
    assert np.abs(reveal_lsb(from_pcm16(carrier), bits) - NOISE[::-1]).max() <= 1.001 / (2**bits - 2)
