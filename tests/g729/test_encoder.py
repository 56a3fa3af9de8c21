import subprocess

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st
from pesq import pesq

import stegvox
from stegvox.core.audio import read_mono
from stegvox.g729.analysis import analyse
from stegvox.g729.encoder import encode_analysis, encode_samples
from stegvox.g729.frames import FIELD_BITS, L1, has_good_parity, pack
from stegvox.g729.restriction import FREE, Allowed
from tests import bcg729


def snr(samples, decoded):
    """Past the codec's look-ahead. High-pass filters turn the phase, so good speech scores few dB."""
    original, decoded = samples[: len(decoded) - 40], decoded[40:] / 32768
    return 10 * np.log10(np.sum(original**2) / np.sum((original - decoded) ** 2))


@pytest.mark.parametrize("speaker", ["en/test/1081", "zh/test/002"])
def test_quality_matches_bcg729s_through_both_outside_decoders(test_data, program, speaker):
    samples = read_mono(test_data / f"speech/{speaker}.ogg", 8000)[:96_000]
    pcm = bcg729.to_pcm(samples)

    def with_ffmpeg(packed):
        command = [program("ffmpeg"), "-v", "error", "-xerror", "-f", "g729", "-i", "-", "-f", "s16le", "-"]
        return np.frombuffer(subprocess.check_output(command, input=packed.tobytes()), "<i2")

    for decode in (bcg729.decode, with_ffmpeg):
        ours, theirs = (
            decode(packed) for packed in (pack(encode_samples(samples).fields), bcg729.encode(pcm))
        )
        assert len(ours) == len(samples)
        assert pesq(8000, pcm, ours, "nb") > pesq(8000, pcm, theirs, "nb") - 0.05


@pytest.mark.parametrize("vector", ["SPEECH", "PITCH", "LSP", "FIXED", "ALGTHM", "TAME"])
def test_the_standards_inputs_come_out_as_well_as_from_its_own_encoder(test_data, vector):
    folder = test_data / "g729/vectors/annexA"
    reference = stegvox.read_stream(folder / f"{vector}.BIT").fields
    samples = np.fromfile(folder / f"{vector}.IN", "<i2")[: 80 * len(reference)] / np.float32(32768)
    fields = encode_samples(samples).fields
    assert snr(samples, bcg729.decode(pack(fields))) > snr(samples, bcg729.decode(pack(reference))) - 0.5
    # One different choice changes the predictor's memory, so encoders agree only in part; chance is 1/128.
    assert np.mean(fields[:, L1] == reference[:, L1]) > 0.25


@given(st.integers(1, 900), st.sampled_from([0, 1e-5, 0.1, 50]), st.integers(0, 2**32 - 1))
def test_any_signal_gives_valid_frames(length, level, seed):
    samples = np.random.default_rng(seed).normal(0, level, length).astype(np.float32)
    fields = encode_samples(samples).fields
    assert len(fields) == -(-length // 80)
    assert np.all((fields >= 0) & (fields < np.exp2(FIELD_BITS)))
    assert has_good_parity(fields).all()


def test_any_rate_and_channel_count_is_encoded_as_its_mono_mix(speech, tmp_path):
    wide = soxr.resample(speech[:40_000], 8000, 44_100)
    soundfile.write(tmp_path / "stereo.flac", np.stack([0.5 * wide, 1.0 * wide], axis=1), 44_100)
    decoded = stegvox.decode(stegvox.encode(tmp_path / "stereo.flac"))
    assert len(decoded) == 40_000
    assert pesq(8000, speech[:40_000], decoded / 32768, "nb") > 3.3


def test_a_restriction_binds_only_where_it_applies(speech):
    analysis = analyse(speech[:16_000])
    chosen = np.where(np.arange(200) >= 100, 0, FREE)
    restricted = encode_analysis(analysis, {"L1": Allowed(np.arange(128)[None] == 77, chosen)}).fields
    assert np.array_equal(restricted[:100], encode_analysis(analysis).fields[:100])
    assert set(restricted[100:, L1]) == {77}


@pytest.mark.parametrize(
    ("search", "options"),
    [("L2", np.zeros(32, bool)), ("P1", np.arange(144) < 100), ("C1", np.arange(40) % 5 > 0)],
)
def test_a_restriction_that_leaves_no_choice_is_refused(speech, search, options):
    with pytest.raises(ValueError, match="nothing to choose"):
        encode_analysis(analyse(speech[:80]), {search: Allowed(options[None], np.zeros(1, int))})
