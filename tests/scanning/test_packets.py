"""The packet and payload analysers, on captures built with no code from the product."""

import json
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stegvox.g711.companding import CODE_OF, compress
from stegvox.g729.frames import pack
from stegvox.scanning.analysers.packets import PacketAnalyser
from stegvox.scanning.analysers.payload import PayloadAnalyser
from stegvox.scanning.content import quoted
from stegvox.scanning.judging import judge_track
from stegvox.streams.reader import read_streams
from tests.bcg729 import to_pcm
from tests.scanning import channels
from tests.scanning.channels import CHANNELS, HONEST, TEXT, Message, Packet, replaced
from tests.streams import builder as b

ANALYSERS = [PacketAnalyser(), PayloadAnalyser()]
TYPES = {"g729": 18, "pcmu": 0, "pcma": 8, "srtp": 8, "g722": 9, "gsm": 3, "opus": 111, "l16": 97}


@pytest.fixture(scope="module")
def call(prompts, speech, program):
    """call(codec) is 20 s of packets."""
    pcm = to_pcm(speech)

    def cut(content, size):
        return [content[at : at + size] for at in range(0, len(content) - size + 1, size)]

    def ffmpeg(*options):
        command = [program("ffmpeg"), "-v", "error", "-f", "s16le", "-ar", "8000", "-i", "-", *options, "-"]
        return subprocess.run(command, input=pcm.tobytes(), capture_output=True, check=True).stdout

    def opus():
        import av

        encoder = av.CodecContext.create("libopus", "w")
        encoder.sample_rate, encoder.layout, encoder.format, encoder.bit_rate = 8000, "mono", "s16", 12_000
        encoder.options = {"application": "voip", "compression_level": "0"}
        frame = av.AudioFrame.from_ndarray(pcm[None], format="s16", layout="mono")
        frame.sample_rate = 8000
        return [bytes(packet) for packet in encoder.encode(frame)]

    payloads = {
        "g729": cut(pack(prompts.fields[:2000]).tobytes(), 20),
        **{law: cut(CODE_OF[compress(pcm, law)].tobytes(), 160) for law in ("pcmu", "pcma")},
        "srtp": cut(np.random.default_rng(0).bytes(170_000), 170),
        "g722": cut(ffmpeg("-ar", "16000", "-f", "g722"), 160),
        "gsm": cut(ffmpeg("-f", "gsm"), 33),
        "l16": cut(pcm.astype(">i2").tobytes(), 320),
        "opus": opus(),
    }

    def packets(codec, repeats=1):
        ticks, jitter = 960 if codec == "opus" else 160, np.random.default_rng(1)
        return [
            Packet(
                at / 50 + jitter.normal(0, 0.0003),
                b.rtp(65_000 + at, 2**32 - 9000 + at * ticks, one, TYPES[codec]),
            )
            for at, one in enumerate(payloads[codec] * repeats)
        ]

    return packets


@pytest.fixture
def judge(tmp_path):
    def verdict(packets, signalling=()):
        content = channels.capture(packets, signalling)
        (tmp_path / "call.pcap").write_bytes(content)
        return judge_track(
            max(read_streams(tmp_path / "call.pcap"), key=lambda one: len(one.payloads)), ANALYSERS
        )

    return verdict


def announced(codec):
    return b.invite(b.B, {TYPES[codec]: codec, 101: "telephone-event"}) if codec != "srtp" else ()


def message(is_text=False):
    return Message(np.random.default_rng(2), is_text)


@pytest.mark.parametrize("name", CHANNELS)
def test_each_channel_is_found_and_named(call, judge, name):
    method, only, channel = CHANNELS[name]
    for codec, is_text in [(only, False), (only, True)] if only else [("g729", True), ("srtp", False)]:
        channel(packets := call(codec), message(is_text))
        assert judge(packets, announced(codec)).method == method, codec


@pytest.mark.parametrize("name", HONEST)
def test_honest_equipment_passes(call, judge, name):
    for seed, codec in enumerate(["pcma", "g729", "opus"]):
        HONEST[name](packets := call(codec), np.random.default_rng(seed))
        assert not judge(packets, announced(codec)).findings, codec


@pytest.mark.parametrize(
    "name", ["padding, 1 byte", "extension, own profile", "csrc, 4 bytes", "trailer, 8 bytes", "RTCP APP"]
)
def test_text_is_recovered_whole_and_shown(call, judge, name):
    CHANNELS[name][2](packets := call("pcmu"), message(is_text=True))
    finding = judge(packets).findings[0]
    recovered = finding.recovered.replace(b"\0", b"")
    assert len(recovered) >= 120 and recovered in 3 * TEXT
    assert f'"{recovered[:12].decode()}' in finding.why


def test_data_is_found_among_honest_extensions_and_sources(call, judge):
    for honest, hidden in (("WebRTC's extensions", "extension, 1 byte"), ("reports", "RTCP report fields")):
        HONEST[honest](packets := call("pcmu"), np.random.default_rng(0))
        voice = [packet for packet in packets if not packet.is_control]
        CHANNELS[hidden][2](voice, message())
        assert judge([*voice, *(one for one in packets if one.is_control)]).method == CHANNELS[hidden][0]


def test_a_byte_held_for_several_packets_is_no_audio_level(call, judge):
    for at, packet in enumerate(packets := call("pcmu")):
        packet.extend(channels.element(1, TEXT[at // 8 :][:1]))
    assert judge(packets).method == "extension"


@pytest.mark.parametrize("channel", [channels.delayed(0.003), channels.delayed(0.01), channels.spaced(0.004)])
def test_timing_channels_give_their_bits(call, judge, channel):
    channel(packets := call("srtp"), message(is_text=True))
    (finding,) = judge(packets).findings
    bits, sent = (
        np.unpackbits(np.frombuffer(content, np.uint8)).tobytes() for content in (finding.recovered, 3 * TEXT)
    )
    assert finding.method == "timing" and bits[:400] in sent


def test_a_few_packets_with_one_delay_are_found(call, judge):
    random = np.random.default_rng(0)
    for packet in (packets := call("pcmu")):
        packet.time += 0.006 * (random.random() < 0.1)
    assert judge(packets).method == "timing"


def test_retransmissions_of_speech_pass(call, judge):
    for packet in (packets := call("pcmu"))[40::70]:
        packet.time += 0.2
    assert not judge(packets).findings


def test_a_second_copy_with_another_payload_is_found(call, judge):
    packets = call("pcmu")
    copies = [Packet(packet.time + 0.002, packet.content) for packet in packets[40::70]]
    replaced()(copies, message())
    assert judge(packets + copies).verdict == "stego"


def test_silence_descriptors_that_hold_data_are_found(call, judge):
    HONEST["silence suppression"](packets := call("pcmu", 2), np.random.default_rng(0))
    replaced()([packet for packet in packets if packet.content[1] == 13], message())
    assert judge(packets).findings[0].fields == ("comfort noise",)
    for at, packet in enumerate(packets := call("g729")[:200]):
        packet.set_timestamp(160 * at + 800 * max(at - 100, 0))
        packet.time = packet.timestamp / 8000
        packet.set_payload(packet.payload if at < 100 else packet.payload[4:6])
    assert judge(packets).findings[0].fields == ("silence descriptor",)


@pytest.mark.parametrize("codec", sorted(set(TYPES) - {"srtp"}))
def test_replaced_payloads_are_found_and_placed(call, judge, codec):
    assert not judge(call(codec), announced(codec)).findings
    for is_text in (False, True):
        replaced()((packets := call(codec))[400:450], message(is_text))
        result = judge(packets, announced(codec))
        assert result.method == "replace"
        assert [(round(one.start), round(one.end)) for one in result.segments] == [(8, 9)]
    for every in (1, 40):
        replaced(every)(packets := call(codec), message())
        result = judge(packets, announced(codec))
        assert result.method == "replace" and not result.encrypted


def test_one_replaced_second_in_ten_minutes(call, judge):
    replaced()((packets := call("g729", 30))[20_000:20_050], message())
    assert [(round(one.start), round(one.end)) for one in judge(packets).segments] == [(400, 401)]


def test_ciphertext_with_mended_parity_is_not_g729(call, judge):
    for packet, frames in zip(
        (packets := call("g729"))[300:400], np.reshape(b.frames(200), (-1, 2)), strict=True
    ):
        packet.set_payload(frames.tobytes())
    assert judge(packets).method == "replace"


def test_ciphertext_behind_kept_headers_is_found(call, judge):
    for codec in ("gsm", "opus"):
        replaced(kept=1)((packets := call(codec))[300:600], message())
        assert judge(packets, announced(codec)).method == "replace", codec


def test_a_smaller_codec_with_text_after_it_is_found(call, judge):
    text = message(is_text=True)
    for packet, smaller in zip(packets := call("pcma"), call("gsm"), strict=False):
        packet.set_payload(smaller.payload + text.bytes(127))
    assert judge(packets).method == "replace"


def test_text_in_another_script_is_found_and_shown(call, judge):
    text = (
        "明天上午九点在北门见面请带上两个硬盘不要告诉任何其他人备份服务器的密码在蓝皮书第十四页" * 99
    ).encode()
    for at, packet in enumerate((packets := call("pcma"))[300:330]):
        packet.set_payload(text[160 * at :][:160])
    assert "在北门见面" in judge(packets).findings[0].why


def test_noise_is_encryption_only_where_signalling_or_shape_says_so(call, judge):
    assert judge(call("srtp")).encrypted and not judge(call("srtp")).findings
    assert not judge(call("srtp"), b.invite(b.B, {8: "PCMA"}, "RTP/SAVP")).findings
    assert judge(call("srtp"), b.invite(b.B, {8: "PCMA"})).verdict == "stego"
    for turn in (100, 800):  # ZRTP, whose handshake was not captured
        assert not judge(call("pcma")[:turn] + call("srtp")[turn:], b.invite(b.B, {8: "PCMA"})).findings


def test_shown_text_cannot_act_on_a_terminal():
    assert quoted(b'he said "it\'s so"\n\\ and left') == r'''"he said \"it's so\"\n\\ and left"'''
    shown = quoted(
        "\x1b[2J 请不要告诉任何其他人\u202e备份服务器的密码在蓝皮书第十四页明天上午九点在北门见面".encode()
    )
    assert "备份" in shown and shown.isprintable()


@settings(max_examples=60)
@given(st.data())
def test_any_bytes_get_a_verdict(call, tmp_path_factory, data):
    """Short, cut and damaged streams of every codec."""
    random = np.random.default_rng(data.draw(st.integers(0, 10**6)))
    name = data.draw(
        st.sampled_from(
            ["opus", "speex", "ilbc", "amr", "g723", "g726-24", "dvi4", "l24", "mpa", "g729", "pcmu", "x"]
        )
    )
    packets = call("gsm")[: random.choice([1, 2, 5, 40, 300])]
    for packet in packets:
        packet.content = packet.content[:12] + random.bytes(random.choice([0, 1, 2, 4, 21, 90]))
        packet.put(
            0,
            bytes(
                [
                    random.choice([0x80, 0x80, 0x80, 0xA0, 0x90, 0xB2]),
                    random.choice([96, 96, 96, 13, 101, 99]),
                ]
            ),
        )
        packet.time += random.choice([0, 0, 0.1])
    frames = b.on_wire([(packet.time + 1, packet.content) for packet in packets])
    for kind in random.integers(200, 208, 4):
        report = channels.control(
            random.integers(4), kind, random.bytes(random.integers(40)), b"\0\0\x12\x34"
        )
        frames += b.on_wire([(1.001, report)])
    path = tmp_path_factory.getbasetemp() / "odd.pcap"
    frames = [*b.invite(b.B, {96: name, 101: "telephone-event"}), *sorted(frames)]
    path.write_bytes(b.pcap(frames[:1]) + b.pcap(frames[1:], snap=random.choice([54, 60, 999, 999]))[24:])
    for track in read_streams(path):
        assert json.dumps(judge_track(track, ANALYSERS).to_json(), allow_nan=False)


def test_the_cases_are_flagged_only_in_the_direction_that_carries(test_data):
    causes = {
        "extension": "extension",
        "padding": "padding",
        "parity-bits": "parity",
        "timing": "timing",
        "timestamp-and-marker": "timestamp",
        **dict.fromkeys(["silence-descriptor-in-every-packet", "trailing-byte"], "trailer"),
        **dict.fromkeys(["g711-payload-is-text", "payload-replaced-5s", "payload-replaced-all"], "replace"),
        **dict.fromkeys(["late-packets-1pc", "late-packets-20pc", "late-packets-text"], "late"),
    }
    for name, method in causes.items():
        for track in read_streams(test_data / f"cases/hidden-in-packets/{name}.pcap"):
            carries = not track.rtp.src.startswith("10.2.")
            assert judge_track(track, ANALYSERS).method == (method if carries else None), name


def test_real_captures_pass(test_data):
    for path in sorted((test_data / "captures").glob("*.pcap*")):
        assert not [
            found.why for track in read_streams(path) for found in judge_track(track, ANALYSERS).findings
        ]


def test_reference_times_in_extended_reports_are_no_data(call, judge):
    packets, random = call("pcmu"), np.random.default_rng(0)
    for packet in packets[::40]:
        now = int((3.9e9 + packet.time) * 2**32) + int(random.integers(2**24))
        report = channels.control(0, 207, b"\x04\0\0\x02" + now.to_bytes(8), packet.content[8:12])
        packets.append(Packet(packet.time + 0.001, report, is_control=True))
    assert not judge(packets).findings


def test_rumble_that_happens_to_be_printable_is_no_text(call, judge):
    random, times = np.random.default_rng(0), np.arange(160_000) / 8000
    sound = 1200 * np.sin(2 * np.pi * 9 * times) + random.normal(0, 450, len(times)) - 600
    codes = CODE_OF[compress(sound.astype(np.int16), "pcmu")].reshape(-1, 160)
    assert ((codes[:, :64] >= 0x20) & (codes[:, :64] < 0x7F)).all(axis=1).sum() > 100
    for packet, payload in zip(packets := call("pcmu"), codes, strict=True):
        packet.set_payload(payload.tobytes())
    assert not judge(packets).findings


def test_a_steady_sound_that_is_unlike_speech_is_g729(call, judge):
    """An encoder that is given a buzz keeps to a few odd spectra, lags and gains, with any pulses."""
    random = np.random.default_rng(0)
    states = np.frombuffer(b"".join(b.frames(6)), np.uint8).reshape(-1, 10)
    frames = states[random.integers(len(states), size=400)]
    frames[:, [4, 7, 8]] = random.integers(256, size=(400, 3))
    for packet, payload in zip((packets := call("g729"))[300:], frames.reshape(-1, 20), strict=False):
        packet.set_payload(payload.tobytes())
    assert not judge(packets).findings


def test_one_text_after_every_opus_frame_is_found(call, judge):
    for packet in (packets := call("opus")):
        packet.set_payload(packet.payload + TEXT[:32])
    (finding,) = judge(packets, announced("opus")).findings
    assert finding.method == "trailer" and "north gate" in finding.why
