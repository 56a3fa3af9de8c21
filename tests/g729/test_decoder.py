import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stegvox.core.errors import StegvoxError
from stegvox.core.frames import Kind
from stegvox.g729 import decoder
from stegvox.g729.decoder import decode, decode_blocks
from stegvox.g729.frames import FIELD_BITS, SID_FIELD_BITS, Stream, pack
from stegvox.streams.reader import read_stream
from tests import bcg729


def snr(reference, decoded):
    reference = reference.astype(float)
    return 10 * np.log10((reference**2).sum() / ((reference - decoded) ** 2).sum())


def level(samples):
    return 10 * np.log10(np.mean(samples.astype(float) ** 2))


def vector(test_data, name):
    """A test vector's stream, and what the standard's decoder makes of it."""
    (bits,) = test_data.glob(f"g729/vectors/*/{name}*.[bB][iI][tT]")
    (output,) = [path for path in bits.parent.glob(f"{name}*") if path.suffix.lower() in (".pst", ".out")]
    return read_stream(bits), np.fromfile(output, "<i2")


def with_gap(stream, row, kind, frames):
    positions = np.r_[stream.positions[: row + 1], stream.positions[row:] + frames]
    return Stream(np.insert(stream.fields, row, 0, axis=0), np.insert(stream.kinds, row, kind), positions)


@pytest.mark.parametrize(
    ("name", "floor"),
    [(name, 30) for name in ("SPEECH", "ALGTHM", "ERASURE", "FIXED", "PARITY", "PITCH", "TAME", "TEST")]
    + [("LSP", 23), ("OVERFLOW", 12)],
)
def test_annex_a_vectors(name, floor, test_data):
    stream, expected = vector(test_data, name)
    assert snr(expected, decode(stream)) >= floor


@pytest.mark.parametrize(("number", "floor"), [(1, 30), (2, 30), (3, 15), (4, 15), (5, 30), (6, 28)])
def test_annex_b_vectors_match_in_speech_and_in_the_level_of_noise(number, floor, test_data):
    stream, expected = vector(test_data, f"tstseq{number}")
    decoded, speech = decode(stream), np.repeat(stream.is_speech, 80)
    assert snr(expected[speech], decoded[speech]) >= floor
    assert level(decoded[~speech]) == pytest.approx(level(expected[~speech]), abs=3 if number == 6 else 1)


@pytest.mark.parametrize("number", [2, 3, 4])
def test_comfort_noise_has_the_standards_spectrum(number, test_data):
    stream, expected = vector(test_data, f"tstseq{number}")

    def bands(samples):
        spectra = np.fft.rfft(samples.reshape(-1, 80)[~stream.is_speech] * np.hanning(80))[:, 1:]
        return 10 * np.log10((np.abs(spectra) ** 2).mean(axis=0).reshape(8, 5).sum(axis=1))

    assert bands(decode(stream)) == pytest.approx(bands(expected), abs=2)


def test_agrees_with_bcg729_on_other_equipment(test_data):
    stream = read_stream(test_data / "streams/asterisk-en/demo-congrats.g729")
    assert snr(bcg729.decode(pack(stream.fields)), decode(stream)) > 25


def test_block_size_changes_nothing(test_data, monkeypatch):
    stream = with_gap(vector(test_data, "tstseq1")[0], 500, Kind.LOST, 30)
    whole = decode(stream)
    monkeypatch.setattr(decoder, "_BLOCK_FRAMES", 7)
    assert np.array_equal(decode(stream), whole)


@pytest.mark.parametrize("kind", [Kind.NOT_SENT, Kind.LOST])
def test_a_long_gap_in_speech_falls_silent_and_speech_resumes(kind, test_data):
    stream, expected = vector(test_data, "SPEECH")
    loudest = int(np.abs(expected).argmax()) // 80
    held = with_gap(stream, loudest, kind, 6000)
    assert max(map(len, decode_blocks(held))) <= 20 * 8000
    decoded = decode(held)
    assert len(decoded) == len(expected) + 6000 * 80
    assert not decoded[(loudest + 500) * 80 : (loudest + 6000) * 80].any()
    tail = len(expected) - (loudest + 100) * 80
    assert snr(expected[-tail:], decoded[-tail:]) > 30


@given(seed=st.integers(0, 2**32), speech_share=st.floats(0, 1))
def test_any_frames_decode_and_leave_no_trace(seed, speech_share, test_data):
    random = np.random.default_rng(seed)
    kinds = random.integers(1, 4, 500, np.uint8) * (random.random(500) > speech_share)
    fields = random.integers(2 ** np.array(FIELD_BITS), size=(500, 15), dtype=np.int16)
    fields[kinds == Kind.SID, :4] %= 2 ** np.array(SID_FIELD_BITS, np.int16)
    speech, expected = vector(test_data, "SPEECH")
    stream = Stream(np.r_[fields, speech.fields[:1000]], np.r_[kinds, speech.kinds[:1000]], np.arange(1500))
    assert snr(expected[40_000:80_000], decode(stream)[-40_000:]) > 25


def test_streams_that_cannot_be_decoded():
    fields = np.zeros((2, 15), np.int16)
    cases = {
        "holds only L1": Stream.of_speech(fields, ("L1",)),
        "more bits": Stream.of_speech(fields - 1),
        "24 hours": with_gap(Stream.of_speech(fields), 1, Kind.NOT_SENT, 10**7),
    }
    for cause, stream in cases.items():
        with pytest.raises(StegvoxError, match=cause):
            decode(stream)
