"""A `robust` carrier sent through a call."""

import numpy as np
import pytest
import soundfile

from stegvox.core.audio import read_mono
from stegvox.core.errors import NothingFoundError, StegvoxError
from stegvox.hiding import receiver
from stegvox.hiding.modems import pilot
from stegvox.scanning.scanner import scan
from stegvox.streams.reader import read_streams
from stegvox.streams.writer import write_stream
from tests.hiding.keyed import hide, reveal
from tests.hiding.measure import stoi


def call_of(samples, law, folder):
    soundfile.write(folder / "line.wav", samples, 8000, law)
    write_stream(next(read_streams(folder / "line.wav")).frames, folder / "call.pcap", force=True)
    return folder / "call.pcap"


def carrier_findings(result):
    return [found for found in result.findings if found.analyser == "carrier"]


@pytest.mark.parametrize("law", ["ULAW", "ALAW"])
def test_a_keyed_carrier_in_the_middle_of_a_call_is_found_and_revealed(voices, speech, wav, tmp_path, law):
    secret = wav("secret", np.tile(voices[1], 2))
    hide(wav("cover", np.concatenate(voices), 8000), secret, tmp_path / "sent.wav", model="robust")
    sent = soundfile.read(tmp_path / "sent.wav")[0]
    call = call_of(np.concatenate([speech, speech[:37_777], 0.8 * sent, speech]), law, tmp_path)
    (found,) = carrier_findings(next(scan(call)))
    assert found.method == "robust" and "without a key" not in found.why
    assert all(segment.end > 24 and segment.start < 37 for segment in found.segments)
    with pytest.raises(NothingFoundError):
        receiver.reveal(call, tmp_path / "back.wav")
    reveal(call, tmp_path / "back.wav")
    assert stoi(secret, tmp_path / "back.wav") > 0.8


def test_a_capture_with_a_carrier_of_version_1(test_data, cli, tmp_path):
    capture = test_data / "cases/hidden-in-packets/g711-robust-carrier.pcap"
    flagged = [result.stream.src for result in scan(capture) if carrier_findings(result)]
    assert flagged == ["10.1.0.28:10056"]
    assert "hidden with robust" in cli("reveal", capture, tmp_path / "back.wav").stdout
    assert soundfile.read(tmp_path / "back.wav")[0].std() > 0.005


@pytest.mark.parametrize("period", [8, 160, 1024, 2048, 4096, 8192, 12_288, 20_480])
def test_a_loop_or_a_tone_under_speech_is_no_pilot(speech, period):
    loop = np.resize(np.random.default_rng(period).normal(0, 0.01, period), 100_000)
    evidence = pilot.examine(speech[:100_000] + loop, 4096)
    assert max(evidence.keyed, evidence.open) < 6


def test_a_wide_carrier_in_a_narrow_call_is_found_and_said_to_be_damaged(voices, wav, tmp_path):
    hide(wav("cover", np.tile(voices[1], 2)), wav("secret", voices[0]), tmp_path / "sent.wav", model="robust")
    call = call_of(read_mono(tmp_path / "sent.wav", 8000), "ULAW", tmp_path)
    assert carrier_findings(next(scan(call)))
    with pytest.raises(StegvoxError, match="narrower band"):
        reveal(call, tmp_path / "back.wav")
