"""The installed command, used as the README says."""

import json
import os
import re

import pytest

import stegvox

EMBEDDING = ["--method", "cnv", "--rate", "50%"]


def test_a_message_goes_in_is_found_by_scan_and_comes_out(cli, speech_file, tmp_path):
    (tmp_path / "message").write_bytes(b"hello\0")
    (tmp_path / "key").write_bytes(b"\xef\xbb\xbfopen sesame\r\n")
    here = {"cwd": tmp_path}
    cli("encode", speech_file, "clean.g729", **here)
    cli("embed", speech_file, "stego.pcap", *EMBEDDING, "--key-file", "key", "--message", "message", **here)
    cli("extract", "stego.pcap", "out", *EMBEDDING, env={**os.environ, "STEGVOX_KEY": "open sesame"}, **here)
    assert (tmp_path / "out").read_bytes() == b"hello\0"
    refused = cli("extract", "stego.pcap", "none", *EMBEDDING, "--key", "wrong", status=1, **here)
    assert "no message found" in refused.stderr
    assert not (tmp_path / "none").exists()

    table = cli("scan", "clean.g729", "stego.pcap", "--report", "page.html", status=1, **here).stdout
    assert [line.split()[0] for line in table.splitlines()[1:3]] == ["stego", "clean"]
    assert "stego.pcap" in (tmp_path / "page.html").read_text()
    partial = cli("scan", "missing", "key", "clean.g729", "--json", status=2, **here)
    assert [line.split(":")[1].strip() for line in partial.stderr.splitlines()] == ["missing", "key"]
    assert json.loads(partial.stdout) | {"score": 0} == {
        "file": "clean.g729",
        "stream": None,
        "codec": "g729",
        "frames": 2000,
        "lost_packets": 0,
        "seconds": 20.0,
        "verdict": "clean",
        "score": 0,
        "method": None,
        "rate": None,
        "segments": [],
        "reason": None,
        "call": None,
        "notes": [],
        "start": None,
        "sip": None,
        "packets": 0,
        "encrypted": False,
        "examined": ["g729", "g729-lags"],
        "findings": [],
        "ongoing": False,
        "version": cli("--version").stdout.strip(),
    }


def test_a_published_detector_is_trained_scored_and_used(cli, calls, prompts, tmp_path):
    here = {"cwd": tmp_path}
    cli(
        "dataset",
        calls,
        "--out",
        "set",
        "--method",
        "cnv-substitute",
        "--rate",
        "1",
        "--seconds",
        "0.3",
        **here,
    )
    cli("train", "set", "--model", "drcm", "--epochs", "3", "--out", "model", **here)
    assert json.loads(cli("evaluate", "model", "set", "--json", **here).stdout)["accuracy"] > 0.85
    assert json.loads(cli("describe", "model", **here).stdout)["training"]["validation_clips"] > 0

    unseen = stegvox.Stream.of_speech(prompts.fields[-2000:])
    stegvox.write_stream(unseen, tmp_path / "clean")
    stegvox.write_stream(
        stegvox.embed(unseen, method="cnv-substitute", rate=1, key="k", seed=0), tmp_path / "stego"
    )
    lines = cli("scan", "clean", "stego", "--model", "model", "--json", status=1, **here).stdout.splitlines()
    assert [(result["verdict"], result["method"]) for result in map(json.loads, lines)] == [
        ("clean", None),
        ("stego", "cnv-substitute"),
    ]


def test_every_regime_of_the_paper_trains(calls):
    clips = stegvox.build_dataset(calls, methods=["cnv-substitute"], rates=[1], seconds=0.2)
    outcomes = {
        outcome.regime: outcome
        for outcome in stegvox.compare(clips[:4200], clips[4200:], model="drcm", epochs=3)
    }
    assert list(outcomes) == ["local", "FedSteg", "FedSpy", "central"]
    assert all(outcome.auc > 0.7 for outcome in outcomes.values())
    first, second = (detector.weights for detector in outcomes["FedSteg"].detectors[:2])
    assert {name.split(".")[0] for name in first if (first[name] != second[name]).any()} == {
        "dense",
        "output",
    }


def test_the_demo_tells_the_whole_story(cli, tmp_path):
    text = cli("demo", cwd=tmp_path).stdout
    accuracy = {
        name: float(value) for name, value in re.findall(r"^(local|FedSpy|central) +([\d.]+)%", text, re.M)
    }
    assert 50 < accuracy["local"] < min(accuracy["FedSpy"], accuracy["central"])
    assert re.findall(r"^(\w+) .* (\w+)\.g729", text, re.M) == [("stego", "stego"), ("clean", "clean")]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["encode", "junk", "out"], "junk: not readable as audio"),
        (["encode", "absent.wav", "out"], "absent.wav: No such file"),
        (["encode", "junk", "junk"], "junk: is also an input"),
        (["embed", "junk", "out", *EMBEDDING], "a key is needed"),
        (["embed", "junk", "out", "--method", "qim", "--rate", "1", "--key", "k"], "choose from"),
        (["dataset", ".", "--out", "out", *EMBEDDING], "junk: is not readable as audio"),
        (["evaluate", "junk", "."], "junk: is not a stegvox model"),
        (["evaluate", "codecnet", "."], "is not a data set"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(cli, tmp_path, arguments, cause):
    (tmp_path / "junk").write_text("Neither audio nor frames, only a few words of text.")
    errors = [
        line
        for line in cli(*arguments, status=2, cwd=tmp_path).stderr.splitlines()
        if not line.startswith("Embedding")
    ]
    assert len(errors) == 1 and cause in errors[0]
    assert [file.name for file in tmp_path.iterdir()] == ["junk"]
