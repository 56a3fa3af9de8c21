"""Pipes, rotating files, signals and kills."""

import gzip
import json
import os
import queue
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import stegvox
from stegvox.capture.table import Limits
from stegvox.scanning import following, inputs
from tests.scanning.traffic import cut_at_random, merged, speech_frames, two_way_call
from tests.streams import builder as b

PATIENCE = 120  # seconds; only a fault makes a test wait this long


@pytest.fixture(scope="module")
def day(prompts):
    return merged(
        two_way_call(prompts, 0, 0, 8, hides=True),
        two_way_call(prompts, 1, 2, 4, hangs_up=False),
        two_way_call(prompts, 2, 45, 3),
        two_way_call(prompts, 3, 47, 6, hides=True, hangs_up=False),
    )


def comparable(lines):
    return sorted(json.dumps(line | {"file": ""}) for line in lines if not line["ongoing"])


@pytest.fixture(scope="module")
def whole(day, tmp_path_factory):
    (path := tmp_path_factory.mktemp("whole") / "day.pcap").write_bytes(b.pcap(day))
    results = [result.to_json() for result in stegvox.scan(path)]
    assert sorted(
        (one["sip"]["call_id"], one["verdict"]) for one in results if one["verdict"] != "clean"
    ) == [
        ("call-0", "stego"),
        ("call-3", "stego"),
    ]
    assert len(results) == 8
    return comparable(results)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=8)
@given(seed=st.integers(0, 2**32), pieces=st.integers(2, 14))
def test_whole_piped_and_rotated_give_the_same_results(seed, pieces, day, whole, tmp_path_factory):
    folder, parts = tmp_path_factory.mktemp("ring"), cut_at_random(day, pieces, seed)
    for number, part in enumerate(parts):  # a ring's names wrap round, and some are compressed
        content = (b.pcap, b.pcapng)[seed % 2](part)
        (folder / f"trace{(number + seed) % pieces}").write_bytes(
            gzip.compress(content) if number % 3 else content
        )
    assert comparable(result.to_json() for result in stegvox.scan(folder)) == whole

    os.mkfifo(pipe := tmp_path_factory.mktemp("pipe") / "pipe")
    content = b.pcap(day)

    def write():
        with pipe.open("wb", 0) as file:
            for part in cut_at_random(content, pieces, seed):
                file.write(part)

    threading.Thread(target=write).start()
    assert comparable(result.to_json() for result in stegvox.scan(pipe)) == whole


def test_a_long_stream_is_judged_in_parts_and_given_as_one(prompts, tmp_path, monkeypatch):
    frames = (
        speech_frames(prompts, 0, 25)
        + speech_frames(prompts, 25, 4, "cnv-substitute")
        + speech_frames(prompts, 29, 1)
    )
    monkeypatch.setattr(inputs, "Limits", lambda: Limits(part_seconds=9.99))
    for hidden, verdict in ((frames, "stego"), (speech_frames(prompts, 0, 30), "clean")):
        (tmp_path / "long.pcap").write_bytes(b.pcap(b.on_wire(b.call(hidden + hidden[:6]))))
        (result,) = stegvox.scan(tmp_path / "long.pcap")
        assert (result.verdict, result.frames, result.packets, result.seconds) == (verdict, 3006, 1503, 30.06)
        assert [(round(one.start), round(one.end)) for one in result.segments] == [(25, 29)] * (
            verdict == "stego"
        )


@contextmanager
def sensor(*arguments):
    """Yields the process, and a function that waits for its next line."""
    command = [Path(sys.executable).with_name("stegvox"), "scan", *map(str, arguments), "--json"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        lines = queue.Queue()
        threading.Thread(target=lambda: [*map(lines.put, process.stdout), lines.put("null")]).start()
        try:
            yield process, lambda: json.loads(lines.get(timeout=PATIENCE))
        finally:
            process.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_quiet_pipe_gives_ended_calls_and_alerts_and_a_signal_the_rest(number, prompts):
    packets = merged(
        two_way_call(prompts, 0, 0, 12, hides=True, hangs_up=False), two_way_call(prompts, 1, 9, 3)
    )
    with sensor("-") as (process, next_line):
        process.stdin.write(b.pcap(packets) + b"part")
        process.stdin.flush()
        early = sorted(
            (line["sip"]["call_id"], line["verdict"], line["ongoing"])
            for line in (next_line() for _ in range(3))
        )
        assert early == [("call-0", "stego", True), ("call-1", "clean", False), ("call-1", "clean", False)]
        process.send_signal(number)
        assert [(line["verdict"], line["ongoing"]) for line in iter(next_line, None)] == [
            ("stego", False),
            ("clean", False),
        ]
        assert (process.wait(PATIENCE), process.stderr.read()) == (1, b"")


def test_following_reads_a_growing_file_and_loses_nothing_in_a_kill(day, whole, tmp_path):
    (folder := tmp_path / "ring").mkdir()
    first, second, third = (
        [one for one in day if start <= one[0] < stop] for start, stop in ((0, 5), (5, 49), (49, 99))
    )
    (folder / "a1.pcap").write_bytes(b.pcap(first))
    (folder / "a2.pcap").write_bytes(b.pcap(second)[:5000])
    arguments = ("--follow", folder, "--state", tmp_path / "state")
    with sensor(*arguments) as (process, next_line):
        with (folder / "a2.pcap").open("ab") as growing:
            growing.write(b.pcap(second)[5000:])
        lines = [next_line() for _ in range(6)]
        process.kill()
    (folder / "a3.pcap").write_bytes(b.pcap([*third, (200, b.MACS + b"\x08\x06" + bytes(46))]))
    with sensor(*arguments) as (process, next_line):
        while len(set(comparable(lines))) < 8:
            lines.append(next_line())
        process.terminate()
        lines += iter(next_line, None)
    assert sorted(set(comparable(lines))) == whole
    assert len(lines) <= 9  # the kill may fall between writing a result and noting it
    assert (tmp_path / "state").stat().st_mode & 0o077 == 0


def test_following_forgets_finished_files_and_takes_a_reused_name(day, whole, tmp_path, monkeypatch):
    monkeypatch.setattr(following, "_SETTLED_SECONDS", 0)
    (folder := tmp_path / "ring").mkdir()
    parts = [[one for one in day if start <= one[0] < stop] for start, stop in ((0, 40), (40, 50), (50, 99))]
    (folder / "t0").write_bytes(b.pcap(parts[0]))
    (folder / "t1").write_bytes(b.pcap(parts[1]))
    stop, lines = threading.Event(), []
    (timer := threading.Timer(PATIENCE, stop.set)).start()
    for result in stegvox.scan(folder, follow=True, state=tmp_path / "state", stop=stop):
        lines.append(result.to_json())
        if len(lines) == 4:
            (folder / "t0").write_bytes(b.pcap([*parts[2], (800, b.MACS + b"\x08\x06" + bytes(46))]))
        if len(lines) == 8:
            threading.Timer(0.5, stop.set).start()
    timer.cancel()
    assert comparable(lines) == whole
    assert not any(end < b.EPOCH + 40 for _, end in following.State(tmp_path / "state").written)


def test_a_state_file_of_another_kind_is_refused_and_kept(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(stegvox.StegvoxError, match="notes: is not a stegvox follow state"):
        stegvox.scan(tmp_path, follow=True, state=tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"
