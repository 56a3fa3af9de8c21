"""The `waveform` detector, from its data set to `scan`."""

import json

import numpy as np
import pytest
import soundfile

from stegvox.core.audio import measure_audio, to_pcm16
from stegvox.core.errors import StegvoxError
from stegvox.data.clips import COVER, save_dataset
from stegvox.detect.detector import load_detector
from stegvox.detect.training import train
from stegvox.hiding.dataset import METHODS, build_pcm_dataset
from stegvox.hiding.lsb import hide_lsb
from stegvox.hiding.sender import hide
from stegvox.scanning.analysers.audio import WaveformAnalyser
from stegvox.scanning.analysers.audio_text import AudioTextAnalyser
from stegvox.scanning.judging import judge_track
from stegvox.scanning.scanner import scan
from stegvox.streams.track import Track


def scan_pcm(path, detector):
    return next(scan(path, model=detector))


def judge_pcm(path, detector):
    return judge_track(Track(str(path), audio=measure_audio(path)), [WaveformAnalyser(detector)])


@pytest.fixture(scope="module")
def detector():
    return load_detector("waveform")


@pytest.fixture(scope="module")
def clips(test_data):
    speech = sorted((test_data / "speech/en/test").iterdir())[:12]
    return build_pcm_dataset(speech, methods=METHODS, pairs=100, noise=test_data / "noise")


def test_a_data_set_pairs_each_cover_with_its_carrier(clips):
    covers, carriers = clips[~clips.is_stego], clips[clips.is_stego]
    assert covers.inputs.shape == carriers.inputs.shape == (100, 16_000)
    assert set(clips.methods) == {COVER, *METHODS} and len(set(clips.sources)) == 12
    assert (covers.sources == carriers.sources).all()
    change = np.square(carriers.inputs - covers.inputs.astype(float)).mean(1)
    assert change.all() and np.median(change / covers.inputs.var(1)) < 0.01


def test_the_shipped_weights_tell_the_pairs_apart(clips, detector):
    assert np.mean((detector.log_odds(clips.inputs) > 0) == clips.is_stego) > 0.85


def test_it_trains_and_federates_like_the_others(clips, cli, tmp_path):
    losses = train(clips, model="waveform-2", epochs=4).training["losses"]
    assert losses[-1] < losses[0]
    save_dataset(clips, tmp_path / "clips")
    out = tmp_path / "model"
    cli(
        "federate",
        "simulate",
        tmp_path / "clips",
        "--clients",
        3,
        "--model",
        "waveform",
        "--rounds",
        1,
        "--out",
        out,
    )
    assert load_detector(out).shape.codec == "pcm"


def test_codec_methods_are_refused(test_data):
    with pytest.raises(StegvoxError, match="cannot be mixed"):
        build_pcm_dataset(test_data / "speech/en/test", methods=["clear", "cnv"])


@pytest.mark.parametrize("model", ["clear", "robust", "paper"])
def test_a_carrier_is_found_with_and_without_its_header(voices, wav, detector, tmp_path, model):
    # A cover with quiet pauses. In a noisier one, only the header would give `clear` away.
    hide(
        wav("cover", voices[1][:64_000]),
        wav("secret", voices[0][:64_000]),
        tmp_path / "carrier.wav",
        model=model,
        no_key=True,
    )
    alone, result = (judge(tmp_path / "carrier.wav", detector) for judge in (judge_pcm, scan_pcm))
    assert (alone.verdict, alone.method) == (result.verdict, result.method) == ("stego", model)
    assert any("4.0 s" in found.why for found in result.findings)


def test_a_header_settles_what_noise_would_hide(pair, wav, detector, tmp_path):
    noise = wav("noise", np.random.default_rng(0).normal(0, 0.1, 64_000))
    hide(noise, pair[1], tmp_path / "carrier.wav", model="clear", no_key=True)
    assert scan_pcm(tmp_path / "carrier.wav", detector).method == "clear"


def test_low_bits_replaced_in_one_channel_for_a_while(voices, detector, tmp_path):
    cover = to_pcm16(np.tile(voices[0], 3))
    carrier = cover.copy()
    carrier[96_000:192_000] = hide_lsb(cover[:96_000], voices[1] / np.abs(voices[1]).max(), 4)
    soundfile.write(tmp_path / "a.flac", np.column_stack([cover, carrier]), 16_000)
    result = scan_pcm(tmp_path / "a.flac", detector)
    assert (result.verdict, result.method) == ("stego", "lsb")
    assert [(segment.start, segment.end) for segment in result.segments] == [(6, 12)]


@pytest.mark.parametrize(("gain", "length"), [(1, 8_000), (0, 96_000), (1, 0)])
def test_what_was_not_examined_is_not_called_clean(voices, wav, detector, gain, length):
    assert scan_pcm(wav("little", voices[0][:length] * gain), detector).verdict == "inconclusive"


def test_scan_takes_audio_files(cli, pair, tmp_path):
    hide(*pair, tmp_path / "carrier.wav", model="robust", no_key=True)
    lines = cli("scan", "--json", *pair, tmp_path / "carrier.wav", status=1).stdout.splitlines()
    found = {line["file"]: (line["verdict"], line["method"]) for line in map(json.loads, lines)}
    assert found == {
        **dict.fromkeys(map(str, pair), ("clean", None)),
        str(tmp_path / "carrier.wav"): ("stego", "robust"),
    }


@pytest.mark.parametrize("name", ["adpcm-ima", "adpcm-ms", "gsm"])
def test_decoded_files_are_clean_also_once_saved_as_pcm(test_data, tmp_path, name):
    coded = test_data / f"cases/clean/{name}.wav"
    soundfile.write(tmp_path / "pcm.wav", *soundfile.read(coded, dtype="int16"))
    assert [result.verdict for result in scan([coded, tmp_path / "pcm.wav"])] == ["clean", "clean"]


def with_low_bits(values, content, order="big"):
    bits = np.unpackbits(np.frombuffer(content, np.uint8), bitorder=order)
    changed = values.copy()
    changed[44 : 44 + len(bits)] = values[44 : 44 + len(bits)] >> 1 << 1 | bits
    return changed


def test_random_bits_in_the_lowest_bit_of_every_byte(voices, tmp_path):
    carrier = with_low_bits(to_pcm16(voices[0]).view(np.uint8), np.random.default_rng(0).bytes(6000))
    soundfile.write(tmp_path / "a.wav", carrier.view(np.int16), 16_000)
    result = next(scan(tmp_path / "a.wav"))
    assert (result.verdict, result.method) == ("stego", "byte-lsb")


@pytest.mark.parametrize(
    ("unit", "order", "channels", "text"),
    [
        (np.uint8, "big", 1, b"see you at the station at nine"),
        (np.uint8, "big", 2, b"x9" + b"#" * 3000),
        (np.int16, "little", 2, b"escape \x1b[2J the terminal, please"),
    ],
)
def test_plain_text_in_low_bits_is_shown(voices, tmp_path, unit, order, channels, text):
    cover = to_pcm16(np.column_stack(voices[:channels])[16_000:]).ravel()
    carrier = with_low_bits(cover.view(unit), text, order).view(np.int16).reshape(-1, channels)
    soundfile.write(tmp_path / "a.flac", carrier, 16_000)
    (found,) = (one for one in next(scan(tmp_path / "a.flac")).findings if one.analyser == "text")
    assert found.method == ("lsb" if unit == np.int16 else "byte-lsb")
    assert text[-20:-2] in found.recovered and found.why.isprintable()


def test_the_unfair_bits_of_quiet_sound_and_tones_are_no_text(voices, tmp_path):
    random, analyser = np.random.default_rng(0), AudioTextAnalyser()
    for number in range(24):
        tone = random.uniform(0, 0.5) * np.sin(np.arange(9000) * np.pi / 4 + number)
        sound = voices[number % 2][number * 3000 :][:9000] * 10 ** random.uniform(-3.5, 0) + random.normal(
            0, 1e-3
        )
        soundfile.write(tmp_path / "a.wav", tone if number % 3 == 0 else sound, 8000)
        assert not analyser.examine(Track("a", audio=measure_audio(tmp_path / "a.wav")), 1e-3).findings


@pytest.mark.parametrize("model", ["faint", "clear", "robust"])
def test_only_an_open_carrier_shows_a_header(pair, tmp_path, model):
    for options, shown in [({"key": "k"}, False), ({"no_key": True}, True)]:
        hide(*pair, tmp_path / "carrier.wav", model=model, force=True, **options)
        findings = next(scan(tmp_path / "carrier.wav")).findings
        assert [found.method for found in findings if found.analyser == "header"] == [model] * shown
