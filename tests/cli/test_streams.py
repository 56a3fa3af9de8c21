import gzip
from pathlib import Path

import numpy as np
import pytest
import soundfile

from stegvox.g729.decoder import decode
from stegvox.streams.reader import read_stream
from tests.streams import builder as b

SPEECH = b.frames(100)


@pytest.fixture
def two_way(tmp_path):
    held = b.call(SPEECH[:50]) + b.call(SPEECH[50:], sequence=125, timestamp=8000 * 31, start=30)
    back = b.on_wire(b.call(SPEECH[:20], ssrc=0), b.B, b.A)
    path = tmp_path / "call.pcap"
    path.write_bytes(b.pcap(b.on_wire(held) + b.on_wire(b.call([b"\xd5" * 80] * 100, kind=8, ssrc=7)) + back))
    return path


def test_decode_writes_the_samples_and_keeps_an_existing_file(cli, tmp_path):
    raw, out = tmp_path / "in.g729", tmp_path / "out.wav"
    raw.write_bytes(b"".join(SPEECH))
    assert cli("decode", raw, out).stdout == f"{out}\n"
    samples, rate = soundfile.read(out, dtype="int16")
    assert rate == 8000
    assert np.array_equal(samples, decode(read_stream(raw)))
    assert "--force" in cli("decode", raw, out, status=2).stderr


def test_decode_gives_each_stream_a_file_with_its_timing(cli, two_way, tmp_path):
    result = cli("decode", two_way, tmp_path / "out.wav")
    durations = {Path(line).name: soundfile.info(line).duration for line in result.stdout.splitlines()}
    assert durations == {"out-1-0x00001234.wav": 30.5, "out-2-0x00000000.wav": 0.2, "out-3-0x00000007.wav": 1}
    cli("decode", two_way, tmp_path / "folder", "--ssrc", "0")
    assert soundfile.info(tmp_path / "folder/call.wav").duration == 0.2


def test_decode_writes_all_files_or_none(cli, two_way, tmp_path):
    (tmp_path / "out-2-0x00000000.wav").write_text("mine")
    cli("decode", two_way, tmp_path / "out.wav", status=2)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["call.pcap", "out-2-0x00000000.wav"]


def test_codewords_from_standard_input(cli, tmp_path):
    path = tmp_path / "in"
    path.write_bytes(gzip.compress(b.pcapng(b.on_wire(b.call([bytes.fromhex("785280a000fac20007d6")] * 4)))))
    with path.open("rb") as file:
        assert (
            cli("codewords", "-", stdin=file).stdout
            == "0\t120\t10\t10\t2\t1\t0\t15\t5\t6\t2\t0\t15\t5\t6\n" * 4
        )
    assert cli("codewords", path, "--fields", "p1, L1", "--header").stdout == "P1\tL1\n" + "2\t120\n" * 4


def test_codewords_needs_one_stream(cli, two_way):
    assert "--ssrc or --stream" in cli("codewords", two_way, status=2).stderr
    result = cli("codewords", two_way, "--stream", "1")
    assert len(result.stdout.splitlines()) == 100
    assert "29.50 s of silence and gaps are left out" in result.stderr


def test_missing_fields_are_named(cli, tmp_path):
    text = tmp_path / "three.g729a"
    text.write_text("1 2 3\n")
    assert "needs P1, but it holds only L1,L2,L3" in cli("codewords", text, "--fields", "P1", status=2).stderr
    assert "no field is named 'L9'" in cli("codewords", text, "--fields", "L9", status=2).stderr
    assert "three.g729a: decoding needs" in cli("decode", text, tmp_path / "out.wav", status=2).stderr
