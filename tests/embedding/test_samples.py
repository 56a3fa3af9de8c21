import re
import subprocess

import numpy as np
import pytest
import soundfile

import stegvox
from stegvox.core.audio import to_pcm16
from stegvox.embedding.messaging import embed_file
from stegvox.g711.companding import SAMPLE_OF, compress, to_stream
from stegvox.streams.reader import read_streams

MESSAGE = bytes(range(200))


@pytest.fixture(scope="module")
def pcm(speech):
    return to_pcm16(speech[:40_003])


@pytest.fixture(scope="module")
def stream(pcm):
    return to_stream(compress(pcm, "pcmu"))


@pytest.mark.parametrize(
    ("method", "suffix"),
    [
        ("g711-lsb", ".wav"), ("g711-lsb-sequential", ".al"), ("g711-matching", ".pcap"),
        ("g711-adaptive", ".au"), ("zero-sign", ".ul"), ("overwrite:X", ".ul"), ("lsb", ".aiff"),
        ("lsb-sequential", ".au"), ("matching", ".flac"), (None, ".wav"),
    ],
)  # fmt: skip
def test_the_key_alone_gets_a_message_out_of_a_written_file(speech_file, tmp_path, method, suffix):
    embed_file(speech_file, out := tmp_path / f"out{suffix}", method=method, message=MESSAGE[:50], key="k")
    assert stegvox.extract(out, key="k") == MESSAGE[:50]


def test_each_method_changes_only_what_it_says(stream):
    def changed(method, rate):
        stego = stegvox.embed(stream, method=method, rate=rate, key="k", seed=0).fields.ravel()
        return stego, stego - stream.fields.ravel()

    stego, steps = changed("g711-lsb", 0.4)
    assert np.array_equal(stego >> 1, stream.fields.ravel() >> 1)
    assert np.abs(steps).mean() == pytest.approx(0.2, abs=0.01)
    stego, steps = changed("g711-matching", 1)
    assert np.abs(steps).max() == 1 and np.mean(stego >> 1 != stream.fields.ravel() >> 1) == pytest.approx(
        0.25, abs=0.01
    )
    assert np.flatnonzero(changed("g711-lsb-sequential", 0.25)[1])[-1] in range(9980, 10_000)
    stego, steps = changed("zero-sign", 1)
    assert steps.any() and np.array_equal(SAMPLE_OF[stego], SAMPLE_OF[stream.fields.ravel()])


@pytest.mark.parametrize("law", ["pcmu", "pcma"])
def test_matching_never_steps_past_full_scale(law):
    clipped = to_stream(compress(np.tile(np.array([32767, -32768], np.int16), 4000), law))
    stego = stegvox.embed(clipped, method="g711-matching", rate=1, key="k")
    assert (
        np.array_equal(stego.fields >> 8, clipped.fields >> 8)
        and np.abs(stego.fields - clipped.fields).max() == 1
    )


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "PCM_U8", "ALAW"])
def test_a_wav_keeps_its_header_its_tags_and_its_length(pcm, tmp_path, subtype):
    cover, out, channels = tmp_path / "cover.wav", tmp_path / "out.wav", np.stack([pcm, pcm[::-1]], axis=1)
    with soundfile.SoundFile(cover, "w", 8000, 2, subtype) as file:
        file.title = "A title"
        file.write(channels)
    embed_file(cover, out, message=MESSAGE, key="k", seed=0, number=2 if subtype == "ALAW" else None)
    before, after = (np.fromfile(path, np.uint8) for path in (cover, out))
    assert (
        len(before) == len(after)
        and np.flatnonzero(before != after)[0] > cover.read_bytes().index(b"data") + 7
    )
    assert 0 < np.count_nonzero(soundfile.read(cover)[0] != soundfile.read(out)[0]) < 0.45 * 8 * len(MESSAGE)
    assert stegvox.extract(out, key="k") == MESSAGE


def test_the_adaptive_method_leaves_digital_silence_alone(pcm, tmp_path):
    soundfile.write(cover := tmp_path / "cover.wav", np.concatenate([np.zeros(20_000, np.int16), pcm]), 8000)
    assert (
        not stegvox.embed(cover, method="pcm-adaptive", message=MESSAGE * 2, key="k", seed=0)
        .samples[1500:19_800]
        .any()
    )


@pytest.mark.parametrize("method", ["g711-lsb", "cnv"])
def test_a_capture_keeps_every_packet_and_all_but_one_stream(test_data, program, tmp_path, method):
    cover = test_data / f"captures/wireshark-sip-rtp-{'g729a' if method == 'cnv' else 'g711'}.pcap"
    embed_file(
        cover, out := tmp_path / "out.pcap", method=method, rate=1, message=b"hello", key="k", number=1
    )
    fields = [
        "-Tfields",
        *(f"-e{name}" for name in ("frame.time_epoch", "frame.len", "rtp.ssrc", "rtp.seq", "udp.payload")),
    ]
    before, after = (
        [
            line.rsplit("\t", 1)
            for line in subprocess.check_output(
                [program("tshark"), "-r", path, *fields], text=True
            ).splitlines()
        ]
        for path in (cover, out)
    )
    assert [header for header, _ in before] == [header for header, _ in after]
    changed = {old[0].split("\t")[2] for old, new in zip(before, after, strict=True) if old != new}
    assert changed == {f"{next(read_streams(cover)).rtp.ssrc:#010x}"}
    assert stegvox.extract(out, key="k") == b"hello"


@pytest.mark.parametrize(
    ("method", "name"),
    [("lsb", "out.mp3"), ("g711-lsb", "out.g729"), ("cnv", "out.flac"), ("zero-sign", "out.al")],
)
def test_an_output_that_could_not_hold_the_message_is_refused(speech_file, tmp_path, method, name):
    with pytest.raises(stegvox.StegvoxError, match=f"{re.escape(name)}: |needs µ-law"):
        embed_file(speech_file, tmp_path / name, method=method, rate=1, key="k")
    assert not any(tmp_path.iterdir())


def test_no_output_replaces_the_cover_or_the_message(cli, speech_file, tmp_path):
    with pytest.raises(stegvox.StegvoxError, match="input"):
        embed_file(speech_file, speech_file, rate=1, key="k", force=True)
    (message := tmp_path / "message.wav").write_bytes(MESSAGE)
    cli("embed", speech_file, message, "--message", message, "--key", "k", "--force", status=2)
    assert message.read_bytes() == MESSAGE


@pytest.mark.parametrize(
    ("method", "shape"), [("g711-matching", (100, 80)), ("matching", (16_000,)), ("cnv+pms", (100, 15))]
)
def test_a_data_set_of_any_codec_pairs_each_cover_with_its_twin(speech_file, tmp_path, method, shape):
    stegvox.save_dataset(
        stegvox.build_dataset(speech_file, methods=[method], rates=[0.5], pairs=7), tmp_path / "set"
    )
    clips = stegvox.load_dataset(tmp_path / "set")
    covers, stegos = clips[~clips.is_stego].inputs, clips[clips.is_stego].inputs
    assert covers.shape == stegos.shape == (7, *shape) and set(clips.methods) == {"cover", method}
    if "+" not in method:
        assert np.abs(stegos - covers).mean() == pytest.approx(0.25, abs=0.01)


def test_ready_made_g711_files_are_imported_sample_for_sample(stream, tmp_path):
    stego = stegvox.embed(stream, method="g711-lsb", rate=1, key="k")
    for name, each in (("cover.au", stream), ("stego.wav", stego)):
        stegvox.write_stream(each, tmp_path / name)
    clips = stegvox.import_dataset(tmp_path / "cover.au", tmp_path / "stego.wav")
    assert clips.codec == "g711" and np.array_equal(
        clips[clips.is_stego].inputs.ravel(), stego.fields.ravel()
    )
