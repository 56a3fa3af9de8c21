import subprocess

import numpy as np
import pytest
import soundfile
import soxr

from stegvox.amr import encoder
from stegvox.amr.encoder import encode
from stegvox.amr.frames import NARROW
from stegvox.amr.lags import lag_code
from stegvox.amr.pulses import pulse_code
from stegvox.amr.subframes import PARSED_MODES, family
from stegvox.core.errors import NothingFoundError, StegvoxError
from stegvox.core.frames import Kind
from stegvox.data.build import build_dataset
from stegvox.embedding.messaging import embed, embed_file, extract
from stegvox.streams.reader import read_fields, read_streams
from stegvox.streams.writer import write_stream
from tests.amr.covers import encoded

METHODS = {
    "cnv-substitute": {"lsf", "isf"},
    "pulse-xor": {"pulse", "pulses"},
    "pulse-sum": {"pulse", "pulses"},
    "lag-parity": {"lag"},
    "overwrite:lag": {"lag"},
}
MESSAGE = b"meet at noon"


def whitened(samples, length):
    """Each frame's linear-prediction residual, at unit power."""
    padded, parts = np.pad(samples.astype(float), (16, 0)), []
    for start in range(0, len(samples), length):
        rows = np.lib.stride_tricks.sliding_window_view(padded[start : start + length + 16], 17)
        error = rows[:, -1] - rows[:, :-1] @ np.linalg.lstsq(rows[:, :-1], rows[:, -1], rcond=None)[0]
        parts.append(error / (error.std() + 1e-12))
    return np.concatenate(parts)


@pytest.mark.parametrize("codec", PARSED_MODES)
def test_pulses_and_lags_lie_where_ffmpeg_plays_them(codec, speech, program, tmp_path):
    stream, is_narrow = encoded(speech, codec, 3), codec == "amr-12.2"
    write_stream(stream, path := tmp_path / "call.amr")
    command = [program("ffmpeg"), "-v", "error", "-i", path, "-f", "f32le", "-"]
    played = np.frombuffer(subprocess.run(command, capture_output=True, check=True).stdout, np.float32)
    residual = (
        whitened(played, 160) if is_narrow else np.roll(whitened(soxr.resample(played, 5, 4), 256), -12)
    )

    code = pulse_code(codec)
    pulses = code.amplitudes(stream.fields).swapaxes(2, 3)
    assert (abs(pulses).sum(axis=2) == code.pulses).all()
    by_track = (pulses * residual.reshape(pulses.shape)).sum(axis=2) / code.pulses
    codes = code.codes(stream.fields)[..., 0]
    cases = 8 * codes >> int(codes.max()).bit_length()  # a code's top bits choose its layout
    assert min(by_track[..., 0][cases == case].mean() for case in np.unique(cases)) > 0.7 * by_track.mean()
    assert by_track.mean(axis=(0, 1)).min() > 0.6  # and near 0 at any other place

    lags = np.rint(lag_code(codec).lags(stream.fields) / lag_code(codec).steps).astype(int)
    times, lags = np.arange(len(residual)), lags.repeat(pulses[0, 0].size)
    echoes = [residual @ residual[times - lags + shift] for shift in (-2, -1, 0, 1, 2)]
    assert np.argmax(echoes) == 2


@pytest.mark.parametrize("codec", ["amr-12.2", "amr-wb-12.65", "amr-wb-19.85", "amr-wb-23.85"])
@pytest.mark.parametrize("method", METHODS)
def test_a_message_comes_back_and_only_the_methods_fields_change(codec, method, speech):
    cover = encoded(speech, codec)
    stego = embed(cover, method=method, key="k", message=MESSAGE)
    changed = np.array(cover.schema.field_names)[(stego.fields != cover.fields).any(axis=0)]
    assert len(changed) and set(map(family, changed)) <= METHODS[method]
    assert (stego.fields >> np.array(cover.schema.field_bits) == 0).all()
    assert extract(stego, key="k", method=method) == MESSAGE


def test_the_methods_are_the_published_ones(speech):
    """The places are Gray-coded in the frame, so a reader needs no table."""
    cover = encoded(speech, "amr-12.2")
    names = cover.schema.field_names
    first, second = (cover.fields[:, names.index(name)] & 7 for name in ("pulse2.1", "pulse7.1"))
    assert (pulse_code("amr-12.2").combined_places(cover.fields)[:, 1, 2] == first ^ second).all()
    code, stego = lag_code("amr-12.2"), embed(cover, method="lag-parity", key="k", rate=1, seed=0)
    assert np.median(abs(code.lags(stego.fields) - code.lags(cover.fields))) <= code.steps / 2
    assert stego.fields[:, code.columns[1::2]].max() <= 60


@pytest.mark.parametrize("suffix", [".amr", ".awb", ".3gp", ".pcap"])
def test_audio_is_encoded_and_the_key_alone_finds_the_message(suffix, speech_file, tmp_path):
    method = "pulse-sum+lag-parity" if suffix == ".pcap" else "cnv-substitute"
    embed_file(speech_file, out := tmp_path / f"stego{suffix}", key="k", method=method, message=MESSAGE)
    assert read_fields(out).codec == ("amr-wb-12.65" if suffix == ".awb" else "amr-12.2")
    assert extract(out, key="k", method=method if suffix == ".pcap" else None) == MESSAGE


def test_a_call_keeps_its_silences_and_other_modes(speech, tmp_path):
    paused = np.concatenate([speech[:24_000], np.zeros(16_000, np.float32), speech[24_000:]])
    types = np.where(np.arange(500) % 100 < 80, 7, 2)
    write_stream(
        encoded(paused, "amr-12.2", 10, dtx=True, frame_types=types), cover := tmp_path / "cover.pcap"
    )
    embed_file(cover, out := tmp_path / "stego.pcap", key="k", method="cnv-substitute", message=b"hi")
    before, after = (
        [passage.frames for passage in next(read_streams(path)).passages] for path in (cover, out)
    )
    assert Kind.SID in after[0].kinds and [stream.codec for stream in after] == ["amr-12.2", "amr-5.9"]
    others = ~before[0].is_speech
    assert (after[0].stored[others] == before[0].stored[others]).all()
    assert extract(out, key="k", method="cnv-substitute") == b"hi"
    with pytest.raises(NothingFoundError):
        extract(cover, key="k", method="cnv-substitute")


def test_a_mode_that_does_not_suit_is_refused_with_advice_that_works(speech):
    cover = encoded(speech, "amr-5.9")
    with pytest.raises(StegvoxError, match=r"needs AMR at 12\.2 .* use overwrite:lag"):
        embed(cover, method="pulse-xor", key="k", rate=1)
    assert extract(embed(cover, method="overwrite:lag", key="k", message=MESSAGE), key="k") == MESSAGE
    with pytest.raises(StegvoxError, match="has no field pulse5; it has lsf0"):
        embed(cover, method="overwrite:pulse5", key="k", rate=1)
    with pytest.raises(StegvoxError, match="signs has no bit 3"):
        embed(cover, method="overwrite:signs.3", key="k", rate=1)
    with pytest.raises(StegvoxError, match="cannot be mixed"):
        embed(cover, method="pulse-xor+pulse-sum", key="k", rate=1)


def test_a_missing_encoder_is_named_with_its_package(monkeypatch):
    package, _, *rest = encoder._LIBRARIES[NARROW]
    monkeypatch.setitem(encoder._LIBRARIES, NARROW, (package, "libabsent.so.0", *rest))
    encoder._calls.cache_clear()
    with pytest.raises(StegvoxError, match="apt-get install libopencore-amrnb0"):
        encode(np.zeros(160, np.int16), "amr-12.2")


def test_a_data_set_is_made_in_the_mode_that_is_asked_for(speech, tmp_path):
    soundfile.write(tmp_path / "one.wav", speech[:32_000], 8000)
    write_stream(own := encoded(speech, "amr-wb-23.85", 4), tmp_path / "two.awb")
    clips = build_dataset(tmp_path, methods=["cnv-substitute"], rates=[0.5], codec="amr-wb-23.85")
    assert clips.codec == "amr-wb-23.85" and clips.inputs.shape == (16, 50, 56)
    assert (clips.inputs[8:12].reshape(own.fields.shape) == own.fields).all()
    assert build_dataset(tmp_path, methods=["cnv-substitute", "pulse-xor"], rates=[1]).codec == "amr-12.2"
    with pytest.raises(StegvoxError, match=r"cannot give clips of amr-12\.2"):
        build_dataset(tmp_path, methods=["pms"], rates=[1], codec="amr-12.2")
