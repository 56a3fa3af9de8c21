"""Raw frames, the serial format, WAV and codeword text."""

import gzip
import io
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from stegvox.core import source
from stegvox.core.errors import StegvoxError
from stegvox.core.frames import Kind
from stegvox.g729.files import limits
from stegvox.g729.frames import FIELD_NAMES, pack
from stegvox.streams.codewords import format_codewords
from stegvox.streams.reader import read_stream
from stegvox.streams.track import NotG729Error
from stegvox.streams.writer import write_stream
from tests.streams import builder as b

SPEECH = b.frames(300)
RAW = b"".join(SPEECH)
SILENT_FRAME = bytes.fromhex("785280a000fac20007d6")  # what encoders make of digital silence


def content_of(tracks):
    (only,) = tracks
    assert only.rtp is None
    return pack(only.frames.fields[only.frames.is_speech]).tobytes()


def refusal(read, content):
    with pytest.raises(StegvoxError, match=r"input\.g729a: ") as caught:
        read(content)
    return caught.value


def test_every_real_raw_file_reads(test_data):
    paths = [*test_data.glob("streams/*/*.g729"), *test_data.glob("g729/reference-encoded/*.g729")]
    assert len(paths) > 300
    for path in paths:
        assert pack(read_stream(path).fields).tobytes() == path.read_bytes()


def test_raw_files_of_one_frame_or_of_silence(read):
    for content in (*SPEECH, SILENT_FRAME, SILENT_FRAME * 5000):
        assert content_of(read(content)) == content


@pytest.mark.parametrize(
    "start",
    [
        b"\xff\xfb\x90",
        b"ID3\x03",
        b"OggS",
        b"\x1f\x8b\x08",
        b"RIFF",
        b"1 2 3\n",
        b"\xff\xfe",
        b"\x21\x6b\x50",
        b"\xd4\xc3\xb2\xa1",
    ],
)
def test_raw_frames_may_start_like_anything(start, read):
    content = start + RAW[len(start) :]
    assert content_of(read(content)) == content


@pytest.mark.parametrize("byte", [0x00, 0xFF, 0xD5, 0x55, 0x7F, 0x80, 0x20, 0x0A, 0x41])
def test_constant_files_are_not_g729(byte, read):
    for size in (10, 8000):
        assert isinstance(refusal(read, bytes([byte]) * size), NotG729Error)


@pytest.mark.parametrize(
    ("format", "subtype"),
    [
        (name, None)
        for name in ("WAV", "WAVEX", "FLAC", "OGG", "MP3", "AIFF", "AU", "CAF", "W64", "RF64", "NIST")
    ]
    + [("RAW", subtype) for subtype in ("PCM_16", "ULAW", "ALAW")],
)
def test_ordinary_audio_is_not_g729(format, subtype, read):
    noise = np.random.default_rng(0).normal(size=16_000)
    for samples in (0 * noise, noise / 30_000, noise / 10, np.sin(np.arange(16_000) * np.pi / 4) / 2):
        file = io.BytesIO()
        soundfile.write(file, samples, 8000, subtype, format=format)
        read.path.write_bytes(file.getvalue())
        with pytest.raises(NotG729Error):
            read_stream(read.path)


@pytest.mark.parametrize(
    ("content", "near"),
    [
        (RAW[:1500] + b"\xb4\x56" + RAW[1500:], "15"),
        (RAW[:1000] + b"\xb4\x56" * 2 + RAW[1000:1300] + b"\xb4\x56" * 3 + RAW[1300:], "10"),
        (b"\xb4\x56" + RAW, ""),
        (RAW[3:], ""),
        (b"".join(b.frames(4000)) + b"\xb4\x56" + RAW, "400"),
    ],
    ids=["one descriptor", "back in step", "from the start", "start cut off", "late"],
)
def test_lost_alignment_is_named(content, near, read):
    error = refusal(read, content)
    assert not isinstance(error, NotG729Error)
    assert f"alignment near byte {near}" in str(error)


def test_real_speech_written_with_its_descriptors_is_refused(test_data, read):
    for path in test_data.glob("g729/vectors/annexB/tstseq[1-4]a.bit"):
        words = np.fromfile(path, "<u2")
        content = np.packbits(words[(words == 0x7F) | (words == 0x81)] == 0x81).tobytes()
        assert "alignment" in str(refusal(read, content))


def test_a_cut_a_stray_bit_error_and_erased_frames_are_forgiven(read):
    (cut,) = read(RAW[:-3])
    assert (cut.frames.speech_frames, "cut off" in cut.notes[0]) == (299, True)
    (flipped,) = read(RAW[:503] + bytes([RAW[503] ^ 0x20]) + RAW[504:])
    assert flipped.notes == ("bit errors: the pitch parity fails in 1 of 300 frames",)
    (erased,) = read(RAW[:500] + bytes(200) + RAW[500:])
    assert np.flatnonzero(erased.frames.kinds == Kind.LOST).tolist() == list(range(50, 70))


def test_serial_kinds(read, monkeypatch):
    monkeypatch.setattr(source.Source.read, "__defaults__", (102,))
    erased = b"\x21\x6b\x50\0" + bytes(160)
    content = b.serial([b"", SPEECH[0], b"\xb4\x56", b""]) + erased + b.serial(SPEECH[1:3])
    (found,) = read(content[:-9])
    assert found.frames.kinds.tolist() == [2, 0, 1, 2, 3, 0]
    assert content_of([found]) == RAW[:20]
    assert "cut off" in found.notes[0]
    assert "near frame 3" in str(refusal(read, content[:168] + b"xx" + content[168:]))


def test_serial_vector_matches_ffmpeg(test_data, program):
    path = test_data / "g729/vectors/annexA/SPEECH.BIT"
    command = [program("ffmpeg"), "-v", "error", "-f", "bit", "-i", path, *"-map 0 -c copy -f data -".split()]  # noqa: SIM905
    assert pack(read_stream(path).fields).tobytes() == subprocess.check_output(command)


def test_wav(read):
    for content in (b.wav(RAW) + b"LIST" + bytes(30), b.wav(RAW, size=0), b.wav(RAW, size=2**32 - 1)):
        assert content_of(read(content)) == RAW
    left, right = read(b.wav(RAW, channels=2))
    assert (content_of([left]), content_of([right])) == (b"".join(SPEECH[::2]), b"".join(SPEECH[1::2]))
    assert "cut off" in read(b.wav(RAW)[:-100])[0].notes[0]
    assert "damaged" in str(refusal(read, b.wav(np.random.default_rng(0).bytes(3000))))


def test_gzip_applies_to_every_format(read):
    for content in (RAW, b.wav(RAW), b.serial(SPEECH)):
        assert content_of(read(gzip.compress(content))) == RAW


@pytest.mark.parametrize(
    "text",
    [
        "12\t3\t31\n127\t0\t4\n",
        "12 3 31 \r\n\r\n127  0 4",
        "12,3,31,\r127, 0, 4,\r",
        '\ufeffCall 7, 2024\n"L1";"L2";"L3"\n;;\n"12";"3";"31"\n127;0;4\n',
        "# l3 l1 l2\n3.1e+01 1.2e+01 3.0\n4 127 0\n",
        "frame,L1,L2,L3\n0,12,3,31\n1000000,127,0,4\n",
        "L1,L2,L3,remark\n12,3,31,checked\n127,0,4,odd\n",
        ",L1,L2,L3\n0,12,3,31\n1,127,0,4\n",
    ],
)
def test_codeword_text_as_people_save_it(text, read):
    (found,) = read(text.encode())
    assert found.frames.known_fields == ("L1", "L2", "L3")
    assert found.frames.fields.tolist() == [[0, 12, 3, 31] + [0] * 11, [0, 127, 0, 4] + [0] * 11]


@pytest.mark.parametrize("fields", [FIELD_NAMES, ("L1", "L2", "L3", "P1", "P2"), ("GB2", "C1")])
def test_codeword_round_trip(fields, read, monkeypatch):
    stream = read(RAW)[0].frames
    monkeypatch.setattr(source.Source.read, "__defaults__", (333,))
    (found,) = read("".join(format_codewords(stream, fields, header=len(fields) == 2)).encode())
    assert set(found.frames.known_fields) == set(fields)
    assert np.array_equal(found.frames.fields, stream.fields * np.isin(FIELD_NAMES, fields))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2 3\n\n1 2\n", "line 3 has 2 columns"),
        ("1 2 3 4\n", "line 1 has 4 columns"),
        ("title\n1 2 3\n1 32 3\n", "line 3 has 32 for L2"),
        ("1 2 3\n1 2 -3\n", "line 2 has -3 for L3"),
        ("1 2 3\n1.5 2 3\n", "line 2 has 1.5 for L1"),
        ("1 2 3\n#N/A 2 3\n", "line 2 has '#N/A'"),
        ("#REF! 2 3\n1 2 3\n", "line 1 has '#REF!'"),
        ("about 1 2 3\n1 2 3\n", "line 1 has 4 columns"),
        ("1 x 3\n1 2 3\n", "line 1 has 'x'"),
        ("1 2 3\n1 nan 3\n", "line 2 has 'nan'"),
        ("L1 L2 L3\n1 2 3 4 5\n", "header names 3 columns"),
        ("words, words, and no numbers at all\n", "no rows of numbers"),
        ("", "is empty"),
    ],
)
def test_bad_codeword_text_names_the_line(text, cause, read):
    assert cause in str(refusal(read, text.encode()))


def test_files_past_the_limit_are_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FRAMES", 299)
    for content in (RAW, b.wav(RAW), b.serial(SPEECH), b"1 2 3\n" * 300):
        assert "more than 12 hours" in str(refusal(read, content))


def test_raw_output_keeps_speech_and_says_what_it_drops(read, tmp_path, caplog):
    stream = read(b.serial([SPEECH[0], b"\xb4\x56", b"", SPEECH[1]]))[0].frames
    write_stream(stream, tmp_path / "out.g729")
    assert (tmp_path / "out.g729").read_bytes() == RAW[:20]
    assert "0.02 s of silence and gaps are left out" in caplog.text
    with pytest.raises(StegvoxError, match="already exists"):
        write_stream(stream, tmp_path / "out.g729")
    with pytest.raises(StegvoxError, match="holds only L1,L2,L3"):
        write_stream(read(b"1 2 3")[0].frames, tmp_path / "other.g729")


def test_a_single_frame_survives_a_written_capture(read, tmp_path):
    write_stream(read(SPEECH[0])[0].frames, tmp_path / "one.PCAP")
    assert read(tmp_path.joinpath("one.PCAP").read_bytes())[0].rtp.src == "192.0.2.1:40000"


def test_reading_loads_no_compiler(read):
    read(b.pcap(b.on_wire(b.call(SPEECH))))
    code = (
        "import sys, stegvox.streams.reader as r; r.read_stream(sys.argv[1]); print('numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, read.path], text=True) == "False\n"
