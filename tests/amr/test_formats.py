"""AMR's fields, payloads and files, against RFC 4867's text, ffmpeg and tshark."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
import soundfile

import stegvox
from stegvox.amr.frames import MODES, NARROW, TABLES, WIDE, of_speech
from stegvox.core.frames import Kind
from stegvox.streams.reader import read_track
from stegvox.streams.rewriting import rewrite_frames
from tests.streams import builder as b


def random_fields(codec, frames, seed=0):
    widths = np.array(MODES[codec].schema.field_bits)
    return np.random.default_rng(seed).integers(2**widths, size=(frames, len(widths)), dtype=np.int16)


def bits_of(codec, row):
    """(frame type, the frame's bits as they are sent), from the tables alone."""
    table = next(
        one
        for one in TABLES["wb_modes" if "wb" in codec else "nb_modes"]
        if codec.endswith(f"-{one['kbit_s']:g}")
    )
    bits = "".join(f"{value:0{width}b}" for value, (_, width) in zip(row, table["fields"], strict=True))
    return table["frame_type"], "".join(bits[place] for place in table["order"])


def padded(bits, filler="0"):
    return bits + filler * (-len(bits) % 8)


def to_bytes(bits):
    return int(bits, 2).to_bytes(len(bits) // 8)


def payload(frames, aligned, good="1", filler="0"):
    entries = [f"{place < len(frames) - 1:d}{kind:04b}{good}" for place, (kind, _) in enumerate(frames)]
    parts = ["1111", *entries, *(bits for _, bits in frames)]
    return to_bytes(padded("".join(padded(part, filler) if aligned else part for part in parts), filler))


def stored(frames, band):
    return band.magic + b"".join(to_bytes(padded(f"0{kind:04b}100{bits}")) for kind, bits in frames)


def capture(frames, band, aligned, per_packet, **options):
    ticks = band.modes[0].schema.frame_samples
    starts = range(0, len(frames), per_packet)
    packets = [
        (at / 50, b.rtp(n, at * ticks, payload(frames[at : at + per_packet], aligned, **options), 104))
        for n, at in enumerate(starts)
    ]
    return b.pcap(b.on_wire(packets))


@pytest.mark.parametrize("codec", MODES)
def test_fields_to_bytes_and_back_in_every_form(codec, tmp_path):
    band, fields, other = (
        WIDE if "wb" in codec else NARROW,
        random_fields(codec, 60),
        random_fields(codec, 60, 1),
    )
    frames, changed = ([bits_of(codec, row) for row in rows] for rows in (fields, other))
    stegvox.write_stream(of_speech(codec, fields), tmp_path / "out.amr")
    assert (tmp_path / "out.amr").read_bytes() == stored(frames, band)
    for suffix in (".amr", ".3gp", ".pcap"):
        stegvox.write_stream(of_speech(codec, fields), tmp_path / f"again{suffix}")
        assert np.array_equal(read_track(tmp_path / f"again{suffix}", codec).frames.fields, fields)
    for aligned in (False, True):
        for per_packet in (1, 3):
            (tmp_path / "in.pcap").write_bytes(capture(frames, band, aligned, per_packet))
            track = read_track(tmp_path / "in.pcap", band.name)  # without SDP
            assert (track.frames.codec, track.seconds, track.notes) == (codec, 1.2, ())
            assert np.array_equal(track.frames.fields, fields) and not track.frames.set_padding().any()
            rewrite_frames(
                tmp_path / "in.pcap",
                track,
                replace(track.frames, fields=other),
                tmp_path / "out.pcap",
                force=True,
            )
            (tmp_path / "in.pcap").write_bytes(capture(changed, band, aligned, per_packet))
            ours, wanted = (read_track(tmp_path / name, codec).flow for name in ("out.pcap", "in.pcap"))
            assert ours.octets.content == wanted.octets.content


@pytest.mark.parametrize("form", ["file", "aligned", "efficient"])
def test_changes_of_mode_descriptors_and_pauses_survive_an_edit_of_one_mode(form, tmp_path):
    fast, slow = random_fields("amr-12.2", 40), random_fields("amr-4.75", 20)
    frames = [bits_of("amr-12.2", row) for row in fast[:30]] + [(8, "10" * 19 + "1")] + [(15, "")] * 7
    frames += [bits_of("amr-4.75", row) for row in slow] + [bits_of("amr-12.2", row) for row in fast[30:]]
    (path := tmp_path / "in").write_bytes(
        stored(frames, NARROW) if form == "file" else capture(frames, NARROW, form == "aligned", 2)
    )
    (track,) = stegvox.read_streams(path)
    assert [(one.frames.codec, one.frames.speech_frames) for one in track.passages] == [
        ("amr-12.2", 40),
        ("amr-4.75", 20),
    ]
    assert (track.frames.kinds[30], track.seconds, track.frame_count) == (Kind.SID, 1.36, 60)
    minor = track.others[0].frames
    stegvox.write_stream(replace(minor, fields=np.zeros_like(minor.fields)), tmp_path / "out.amr")
    assert (tmp_path / "out.amr").read_bytes() == stored(
        [(0, "0" * 95) if one[0] == 0 else one for one in frames], NARROW
    )
    assert [soundfile.info(file).duration for file in stegvox.decode_file(path, tmp_path / "out.wav")] == [
        1.36
    ]


@pytest.mark.parametrize("aligned", [False, True])
def test_damaged_frames_are_unexamined_and_set_padding_shows(aligned, tmp_path):
    frames = [bits_of("amr-wb-12.65", row) for row in random_fields("amr-wb-12.65", 100)]
    (tmp_path / "in").write_bytes(capture(frames, WIDE, aligned, 1, filler="1"))
    assert read_track(tmp_path / "in", "amr-wb").frames.set_padding().all()
    content = bytearray(stored(frames, WIDE))
    for frame in range(60):
        content[len(WIDE.magic) + 33 * frame] &= ~4
    (tmp_path / "in").write_bytes(content[:-1])
    (track,) = stegvox.read_streams(tmp_path / "in")
    assert (track.frame_count, track.unexamined_seconds) == (39, 1.2) and "cut off" in track.notes[0]
    (tmp_path / "in").write_bytes(content + bytes([12 << 3]))
    with pytest.raises(stegvox.StegvoxError, match=r"in: the AMR frames are damaged 2\.00 s in"):
        read_track(tmp_path / "in", "amr-wb")


@pytest.mark.parametrize("name", ["benzleung-mario.amr", "sblandford-sample_12650.awb"])
def test_ffmpeg_plays_what_we_write_and_tshark_reads_our_packets(name, test_data, program, cli, tmp_path):
    def played(path):
        command = [program("ffmpeg"), "-v", "error", "-i", path, "-f", "s16le", "-"]
        return np.frombuffer(subprocess.run(command, capture_output=True, check=True).stdout, np.int16)

    path = test_data / "amr/files" / name
    (track,), original = stegvox.read_streams(path), played(path)
    subprocess.run(
        [program("ffmpeg"), "-v", "error", "-i", path, "-c", "copy", tmp_path / "theirs.3gp"], check=True
    )
    assert np.array_equal(
        next(stegvox.read_streams(tmp_path / "theirs.3gp")).frames.fields, track.frames.fields
    )
    for suffix in (".amr", ".3gp", ".pcap"):
        stegvox.write_stream(track.frames, tmp_path / f"ours{suffix}")
    assert (tmp_path / "ours.amr").read_bytes() == path.read_bytes()
    assert np.array_equal(played(tmp_path / "ours.3gp"), original)
    (wav,) = stegvox.decode_file(tmp_path / "ours.pcap", tmp_path / "out.wav")
    assert np.corrcoef(soundfile.read(wav)[0][:40_000], original[:40_000])[0, 1] > 0.99

    band = "wb" if "wb" in track.codec else "nb"
    command = [
        program("tshark"),
        "-r",
        tmp_path / "ours.pcap",
        "-T",
        "fields",
        "-e",
        f"amr.{band}.toc.ft",
        "-e",
        "_ws.malformed",
    ]
    types = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert types == [str(kind) for kind in track.frames.stored[:, 0] >> 3 if kind != 15]
    field = track.frames.schema.field_names[1]
    assert cli("codewords", path, "--fields", field.upper()).stdout.split()[:9] == list(
        map(str, track.frames.fields[:9, 1])
    )
