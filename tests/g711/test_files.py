import subprocess

import numpy as np
import pytest
import soundfile

import stegvox
from stegvox.core.audio import to_pcm16
from stegvox.g711.companding import SAMPLE_OF, compress, to_stream
from stegvox.g711.files import resembles
from stegvox.streams.reader import read_streams

NAMES = {"pcmu": "mulaw", "pcma": "alaw"}


@pytest.fixture(scope="module")
def pcm(speech):
    return to_pcm16(speech[:16_000])


@pytest.mark.parametrize(("law", "subtype"), [("pcmu", "ULAW"), ("pcma", "ALAW")])
def test_companding_agrees_with_libsndfile_on_every_sample_from_zero_up(tmp_path, law, subtype):
    every = np.arange(32768, dtype=np.int16)
    soundfile.write(tmp_path / "all.wav", every, 8000, subtype)
    assert np.array_equal(
        SAMPLE_OF[compress(every, law)], soundfile.read(tmp_path / "all.wav", dtype="int16")[0]
    )
    assert np.array_equal(compress(~every, law), compress(every, law) ^ 255)


@pytest.mark.parametrize("law", NAMES)
@pytest.mark.parametrize("container", ["wav", "au", "raw"])
def test_files_go_to_ffmpeg_and_back_unchanged(program, pcm, tmp_path, law, container):
    stream = to_stream(compress(pcm, law))
    ours = tmp_path / f"ours.{container if container != 'raw' else NAMES[law]}"
    stegvox.write_stream(stream, ours)
    raw = ["-f", NAMES[law], "-ar", "8000"] * (container == "raw")
    form = raw[:2] or ["-f", container, "-c:a", f"pcm_{NAMES[law]}"]
    command = [
        program("ffmpeg"),
        "-v",
        "error",
        *raw,
        "-i",
        ours,
        "-f",
        "s16le",
        "-",
        *form,
        tmp_path / "unnamed",
    ]
    samples = SAMPLE_OF[stream.fields.ravel()]
    assert np.array_equal(np.frombuffer(subprocess.check_output(command), "<i2"), samples)
    (track,) = read_streams(tmp_path / "unnamed")
    assert track.codec == law and np.array_equal(SAMPLE_OF[track.frames.fields.ravel()], samples)


def test_other_bytes_are_not_taken_for_raw_g711(pcm):
    others = [pcm, pcm.byteswap(), (pcm >> 8).astype("i1"), (pcm >> 8).astype("u1") ^ 128]
    contents = [*map(np.ndarray.tobytes, others), np.random.default_rng(0).bytes(8000), b"Plain text. " * 999]
    assert not any(map(resembles, contents))


def test_a_g711_wav_is_still_audio_for_the_g729_encoder(pcm, tmp_path):
    soundfile.write(tmp_path / "call.wav", pcm, 8000, "ALAW")
    assert stegvox.embed(tmp_path / "call.wav", method="cnv", rate=1, key="k").speech_frames == 200


def test_a_cut_file_is_read_as_far_as_it_goes_and_noted(pcm, tmp_path):
    stegvox.write_stream(to_stream(compress(pcm, "pcmu")), path := tmp_path / "call.wav")
    path.write_bytes(path.read_bytes()[:-8000])
    (track,) = read_streams(path)
    assert track.frames.seconds == 1 and "cut off" in track.notes[0]
