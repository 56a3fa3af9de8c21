"""Codecs that FFmpeg decodes for us, against the ffmpeg program's own encoders and RTP packetiser."""

import json
import socket
import subprocess

import numpy as np
import pytest
import soundfile
import soxr

import stegvox
from stegvox.streams.decoding import decode_track, is_playable
from tests.streams import builder as b

ENCODERS = {
    "pcmu": "-c:a pcm_mulaw -packetsize 177",  # packets that end in the middle of a frame
    "g722": "-c:a g722 -ar 16000 -packetsize 172",
    "g726-32": "-c:a g726le -b:a 32k -packetsize 92",
    "aal2-g726-16": "-c:a g726 -b:a 16k -packetsize 52",
    "speex": "-c:a libspeex -ar 16000",
    "opus": "-c:a libopus -ar 48000",
    "l16": "-c:a pcm_s16be -ar 16000 -ac 2",
    "mpa": "-c:a libmp3lame -ar 32000 -b:a 48k -packetsize 500",
}


def envelope(samples, rate):
    samples = soxr.resample(np.asarray(samples, np.float32), rate, 8000)
    return np.sqrt(np.square(samples[: len(samples) // 400 * 400]).reshape(-1, 400).mean(axis=1))


@pytest.mark.parametrize("name", ENCODERS)
def test_what_ffmpeg_sends_comes_back_in_time_across_a_loss(name, speech, program, tmp_path):
    soundfile.write(tmp_path / "in.wav", speech[:24_000], 8000)
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
        target = f"rtp://127.0.0.1:{port}?rtcpport={port}"
        command = [
            program("ffmpeg"),
            "-v",
            "error",
            "-i",
            tmp_path / "in.wav",
            *ENCODERS[name].split(),
            "-f",
            "rtp",
            target,
        ]
        sdp = subprocess.run(command, capture_output=True, check=True).stdout
        listener.setblocking(False)
        sent = []
        with pytest.raises(BlockingIOError):
            while True:
                sent.append(listener.recv(2000))
    sent = [packet for packet in sent if packet[1] != 200]
    kept = [(0, packet) for place, packet in enumerate(sent) if not 0.4 < place / len(sent) < 0.5]
    offer = b.on_wire([(0, sdp[sdp.index(b"v=0") :])], b.A, (b.B[0], 2427))
    (tmp_path / "in.pcap").write_bytes(b.pcap(offer + b.on_wire(kept, b.A, ("127.0.0.1", port))))
    assert next(stegvox.read_streams(tmp_path / "in.pcap")).codec == name
    (written,) = stegvox.decode_file(tmp_path / "in.pcap", tmp_path / "out.wav")
    samples, rate = soundfile.read(written)
    assert len(samples) / rate == pytest.approx(3, abs=0.12)
    delay = 2257 * (name == "mpa")  # its encoder's 1,105 samples, and the frame that its parser holds
    ours, original = envelope(samples[delay:], rate), envelope(speech[:24_000], 8000)
    for part in (slice(0, 22), slice(34, 58)):
        assert np.corrcoef(ours[part], original[part])[0, 1] > 0.8
    assert ours[27:29].max() < 0.001


def test_real_calls_play_as_speech_for_as_long_as_they_last(test_data):
    played = set()
    for name, facts in json.loads((test_data / "calls/expected.json").read_text()).items():
        if {stream["codec"] for stream in facts["streams"] if not stream["srtp"]} <= played:
            continue
        for track in filter(is_playable, stegvox.read_streams(test_data / "calls" / name)):
            sound = decode_track(track)
            samples = np.concatenate(list(sound.blocks)).astype(float)
            stamped = np.ptp(track.voice["timestamp"]) / (8000 if track.codec == "g722" else sound.rate)
            assert (
                min(abs(len(samples) / sound.rate - seconds) for seconds in (stamped, track.seconds)) < 0.6
            ), track
            if np.corrcoef(samples[1:], samples[:-1])[0, 1] > 0.6:  # as wrongly decoded bytes are not
                played.add(track.codec)
    assert played >= {
        "pcmu",
        "pcma",
        "g722",
        "g723",
        "g729",
        "gsm",
        "ilbc",
        "speex",
        "opus",
        "amr",
        "amr-wb",
        "l16",
    }
