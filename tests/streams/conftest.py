import subprocess

import pytest

from stegvox.streams.reader import read_streams


@pytest.fixture
def read(tmp_path):
    """read(content) saves the bytes under a misleading name, and lists their tracks."""

    def save_and_read(content):
        save_and_read.path.write_bytes(content)
        return list(read_streams(save_and_read.path))

    save_and_read.path = tmp_path / "input.g729a"
    return save_and_read


@pytest.fixture
def tshark(program):
    """tshark(path, "rtp.seq", ...) lists these fields of each RTP packet, once it finds nothing malformed."""

    def dissect(path, *fields, options=()):
        command = [
            program("tshark"),
            "-n",
            "-r",
            path,
            "-o",
            "rtp.heuristic_rtp:TRUE",
            *options,
            "-T",
            "fields",
        ]
        for field in ("_ws.malformed", "rtp.version", *fields):
            command += ["-e", field]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
        rows = [line.split("\t") for line in lines]
        assert not any(row[0] for row in rows)
        return [row[2:] for row in rows if row[1]]

    return dissect
