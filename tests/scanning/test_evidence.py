"""What an analyst gets: verdicts and statuses, each format, the report and exports."""

import csv
import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import soundfile

import stegvox
from stegvox.capture.sip import Parties
from stegvox.scanning.records import csv_line
from stegvox.scanning.report import wireshark_filter
from stegvox.scanning.table import format_table
from tests.capture import wrappings as w
from tests.scanning.traffic import cut_at_random, merged, speech_frames, two_way_call
from tests.streams import builder as b

HOSTILE = '=1+1;@x<script>alert("x")</script><img src=x>\x1b[2J\udcff'
OTHER_CODEC = b.on_wire(b.call([bytes(7)] * 100, 1, kind=7, ssrc=99), (b.A[0], 40_000))


@pytest.fixture(scope="module")
def calls(prompts):
    return two_way_call(prompts, 0, 0, 4), two_way_call(prompts, 1, 1, 6, hides=True)


@pytest.fixture(scope="module")
def capture(calls, tmp_path_factory):
    unread = w.framed([(1, b.udp(bytes(40), (b.A[0], 4569)))] * 3)
    (path := tmp_path_factory.mktemp("capture") / "calls.pcap").write_bytes(
        b.pcap(merged(*calls, OTHER_CODEC, unread))
    )
    return path


@pytest.fixture(scope="module")
def results(capture):
    return list(stegvox.scan(capture))


def test_the_table_shows_calls_and_what_was_not_examined(cli, capture):
    said = cli("scan", capture, status=1, env=os.environ | {"TZ": "UTC"})
    lines = said.stdout.splitlines()
    assert [line.split()[0] for line in lines[1:5]] == ["stego", "clean", "clean", "clean"]
    assert re.search(r"2023-11-14 22:13:21 .* sip:caller-1@example.com +sip:b@example.com", lines[1])
    assert "0x00000004" in lines[2]
    assert lines[5:] == [
        "Examined: 0.3 min of g729",
        "Not examined: 1.0 s of lpc",
        "Unsupported streams: 1 lpc",
        "Packets not read: 3",
        "Chance alone would flag up to 0.005 (0.1% of streams)",
        "5 streams: 1 stego, 1 unsupported, 3 clean",
    ]
    assert "3 of UDP port 4569 (IAX2)" in said.stderr


def test_formats_filters_and_statuses(cli, capture, tmp_path):
    (row,) = csv.DictReader(
        io.StringIO(cli("scan", capture, "--format", "CSV", "--only", "Stego", status=1).stdout)
    )
    assert (row["call_id"], row["start"], row["method"]) == (
        "call-1",
        "2023-11-14T22:13:21.200Z",
        "cnv-substitute",
    )
    said = cli("scan", capture, tmp_path / "gone.pcap", "--format", "ecs", "--only", "stego", status=2)
    events = {event["event"]["kind"]: event for event in map(json.loads, said.stdout.splitlines())}
    assert (events["alert"]["source"], events["alert"]["@timestamp"]) == (
        {"ip": b.A[0], "port": 20_002},
        row["start"],
    )
    assert events["pipeline_error"]["file"]["path"] == str(tmp_path / "gone.pcap")
    assert events["metric"]["stegvox"]["census"]["unread"] == 3
    (tmp_path / "other.pcap").write_bytes(b.pcap(OTHER_CODEC))
    line = json.loads(cli("scan", tmp_path / "other.pcap", "--json", status=3).stdout)
    assert (line["verdict"], line["seconds"], line["packets"], line["score"]) == ("unsupported", 1, 100, None)
    shutil.copy(capture, tmp_path / "named.html")
    assert (
        "is also an input"
        in cli(
            "scan", tmp_path / "named.html", "--report", tmp_path / "named.html", "--force", status=2
        ).stderr
    )


@pytest.mark.parametrize(("packets", "verdict"), [(40, "clean"), (60, "inconclusive")])
def test_over_a_second_unexamined_is_not_clean(packets, verdict, prompts, tmp_path):
    other = [(6 + n / 50, b.rtp(400 + n, 56_000 + 160 * n, bytes(14), 7)) for n in range(packets)]
    (tmp_path / "call.pcap").write_bytes(b.pcap(b.on_wire(b.call(speech_frames(prompts, 0, 6)) + other)))
    assert next(stegvox.scan(tmp_path / "call.pcap")).verdict == verdict


def test_a_callers_text_stays_text(results, tmp_path):
    result = replace(
        results[0],
        file=HOSTILE,
        sip=Parties(*[HOSTILE] * 3),
        codec=HOSTILE,
        notes=(HOSTILE,),
        verdict="stego",
    )
    stegvox.write_report([result], tmp_path / "page.html", errors=[HOSTILE])
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed((tmp_path / "page.html").read_text())
    assert (tags.count("script"), "svg" in tags, "img" in tags) == (1, True, False)
    assert "\x1b" not in format_table([result])
    for separator in ",;":
        (cells,) = csv.reader([csv_line(result)], delimiter=separator)
        assert not [cell for cell in cells if cell.lstrip(' "').startswith(("=", "+", "-", "@"))]


def test_tshark_takes_the_filter_and_finds_the_call(results, calls, capture, program):
    call = [result for result in results if result.sip and result.sip.call_id == "call-1"]
    hostile = [replace(call[0], sip=Parties("", "", '\\" || ip || "${x}'), stream=None)]
    for chosen, count in ((call, len(calls[1])), (hostile, 0)):
        command = [program("tshark"), "-r", capture, "-Y", wireshark_filter(chosen)]
        assert len(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()) == count


def test_the_report_searches_sorts_and_filters_in_a_browser(cli, capture, results, program, tmp_path):
    from playwright.sync_api import sync_playwright

    cli("scan", capture, "--report", tmp_path / "one.html", "--audio", status=1)
    many = [
        replace(result, sip=Parties(f"sip:u{n}@x", "sip:b@x", f"c{n}"), start=b.EPOCH + n)
        for n in range(150)
        for result in results
        if result.sip and result.sip.call_id == f"call-{int(n == 77)}"
    ]
    stegvox.write_report(many, tmp_path / "many.html")
    with sync_playwright() as driver:
        page, asked = driver.chromium.launch(executable_path=program("chromium")).new_page(), []
        page.on("request", lambda request: asked.append(request.url[:5]))
        page.goto((tmp_path / "one.html").as_uri())
        assert hashlib.sha256(capture.read_bytes()).hexdigest() in page.inner_text("body")
        load = """audio => new Promise(done => {
            audio.onloadedmetadata = () => done(audio.duration); audio.preload = "auto"; audio.load() })"""
        assert page.locator("audio").first.evaluate(load) == pytest.approx(6, abs=0.3)
        page.goto((tmp_path / "many.html").as_uri())
        callers = page.locator("article strong")
        assert (callers.count(), callers.first.inner_text()[:8]) == (100, "sip:u77@")
        page.click("#more")
        assert callers.count() == 150
        page.select_option("#order", "latest")
        assert callers.first.inner_text().startswith("sip:u149@")
        page.fill("#search", "SIP:U7 g729")
        assert callers.count() == 11
        page.uncheck("input[value=clean]")
        assert callers.count() == 1
    assert set(asked) <= {"file:", "data:"}


@pytest.mark.parametrize("wrapping", ["plain", "fragments"])
def test_an_export_holds_the_calls_packets_sound_result_and_hashes(
    wrapping, calls, prompts, program, tmp_path
):
    own = calls[1]
    if wrapping == "fragments":
        own = w.framed(w.fragments([(time, frame[14:]) for time, frame in own], np.random.default_rng(0)))
    (ring := tmp_path / "ring").mkdir()
    for number, part in enumerate(cut_at_random(merged(calls[0], own, OTHER_CODEC), 4, 0)):
        (ring / f"{number}.pcap").write_bytes(b.pcap(part))
    (folder,) = stegvox.export(ring, tmp_path / "out")
    assert folder.name == "20231114T221321Z-call-1"
    assert not [path for path in (folder.parent, folder, *folder.iterdir()) if path.stat().st_mode & 0o077]
    subprocess.run(["sha256sum", "--check", "--quiet", "manifest.sha256"], cwd=folder, check=True)
    subprocess.run(
        [program("editcap"), "-F", "pcap", folder / "call.pcapng", tmp_path / "again.pcap"], check=True
    )
    assert (tmp_path / "again.pcap").read_bytes()[24:] == b.pcap(own)[24:]

    stored = json.loads((folder / "result.json").read_text())
    again = [result.to_json() for result in stegvox.scan(folder / "call.pcapng")]
    assert [one | {"file": ""} for one in again] == [one | {"file": ""} for one in stored["streams"]]
    samples, rate = soundfile.read(folder / "call.wav", dtype="int16")
    reply = stegvox.decode(stegvox.Stream.of_speech(prompts.fields[6000:6600]))
    assert (rate, samples.shape) == (8000, (48_080, 2))
    assert np.array_equal(samples[80:, 1], reply)


def test_choosing_calls_to_export(cli, capture, tmp_path):
    out = tmp_path / "out"
    with capture.open("rb") as piped:
        assert cli("export", "-", "--out", out, "--ssrc", "0x1", stdin=piped).stdout.endswith("Z-call-0\n")
    with pytest.raises(stegvox.StegvoxError, match="already exists"):
        stegvox.export(capture, out, call="call-0")
    with pytest.raises(stegvox.NothingFoundError, match="no call with Call-ID none"):
        stegvox.export(capture, out, call="none")
    (folder,) = stegvox.export(capture, out, ssrc=99)
    assert {path.name for path in folder.iterdir()} == {"call.pcapng", "result.json", "manifest.sha256"}


def test_the_commands_of_the_sensor_page(calls, tmp_path):
    """Its tcpdump gives way to one that replays a capture."""
    page = (Path(__file__).parents[2] / "docs/sensor.md").read_text()
    (tmp_path / "replay.pcap").write_bytes(b.pcap(merged(*calls)))
    (tmp_path / "ring").mkdir()
    for number, part in enumerate(cut_at_random(merged(*calls), 3, 1)):
        (tmp_path / f"ring/calls-{number}.pcap").write_bytes(b.pcap(part))
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    stand_ins = f"""
        set -e; PATH={Path(sys.executable).parent}:$PATH
        sudo() {{ case "$*" in *"-w -"*) cat replay.pcap;; esac; }}
        stegvox() {{
          if [[ $* != *--follow* ]]; then command stegvox "$@" || [ $? = 1 ]; return; fi
          command stegvox "$@" & until [ -s alerts.jsonl ]; do kill -0 $!; sleep 0.2; done
          kill $!; wait $! || [ $? = 1 ]
        }}
    """
    environment = os.environ | {"XDG_STATE_HOME": str(tmp_path / "state")}
    said = subprocess.run(
        ["bash", "-c", stand_ins + script],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert said.returncode == 0, said.stderr
    assert re.search(r"^stego .*sip:caller-1@", said.stdout, re.MULTILINE)
    assert json.loads((tmp_path / "alerts.jsonl").read_text())["stegvox"]["sip"]["call_id"] == "call-1"
    assert (tmp_path / "evidence/20231114T221321Z-call-1/call.wav").exists()
