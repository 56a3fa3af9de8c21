import json
import os
import pty
import subprocess
import sys
from pathlib import Path

from tests.hiding.measure import snr

NO_KEY = {"env": {name: value for name, value in os.environ.items() if name != "STEGVOX_KEY"}, "input": ""}


def test_sender_and_receiver_each_need_only_their_half_and_no_torch(cli, pair, tmp_path):
    for module in ("torch", "scipy"):
        (tmp_path / f"{module}.py").write_text(f"raise SystemExit('{module} was imported')")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": path, "STEGVOX_KEY": "k"}}
    for half in ("sender", "receiver"):
        cli("export-hider", "clear", half, "--half", half, **options)
    assert "not measured" in cli("hide", *pair, "carrier.wav", "--model", "sender", **options).stdout
    refused = cli("reveal", "carrier.wav", "back.wav", "--model", "sender", status=2, **options)
    assert "lacks the receiver's half" in refused.stderr
    revealed = cli("reveal", "carrier.wav", "back.wav", "--model", "receiver", "--json", **options)
    assert json.loads(revealed.stdout) == {"model": "receiver", "seconds": 4, "lost_seconds": 0}
    assert snr(pair[1], tmp_path / "back.wav") > 30


def test_exit_statuses(cli, pair, tmp_path):
    out = tmp_path / "out.wav"
    assert "nothing found" in cli("reveal", pair[0], out, status=1, **NO_KEY).stderr
    assert "--no-key" in cli("hide", *pair, out, status=2, **NO_KEY).stderr
    assert "not both" in cli("hide", *pair, out, "--key", "k", "--no-key", status=2).stderr
    assert (
        "--model robust would work"
        in cli("hide", *pair, out.with_suffix(".mp3"), "--no-key", status=2).stderr
    )
    assert "not readable as audio" in cli("reveal", __file__, out, status=2).stderr
    assert "open to anyone" in cli("hide", *pair, out, "--model", "Paper", **NO_KEY).stdout


def test_standard_input_and_a_key_file(cli, pair, tmp_path):
    (key := tmp_path / "key").write_text("sesame\r\n")
    with pair[0].open("rb") as cover:
        assert (
            "faint" in cli("hide", "-", pair[1], tmp_path / "out.flac", "--key-file", key, stdin=cover).stdout
        )
    with subprocess.Popen(["cat", tmp_path / "out.flac"], stdout=subprocess.PIPE) as pipe:
        cli("reveal", "-", tmp_path / "back.wav", "--key", "sesame", stdin=pipe.stdout)
    assert snr(pair[1], tmp_path / "back.wav") > 12


def test_a_missing_key_is_asked_for_at_a_terminal(cli, pair, tmp_path):
    cli("hide", *pair, tmp_path / "out.wav", "--key", "sesame")
    ours, theirs = pty.openpty()
    command = [
        Path(sys.executable).with_name("stegvox"),
        "reveal",
        tmp_path / "out.wav",
        tmp_path / "back.wav",
    ]
    options = {"stdin": theirs, "stderr": subprocess.PIPE, "env": NO_KEY["env"], "start_new_session": True}
    with subprocess.Popen(command, **options) as process:
        assert process.stderr.read(4) == b"Key:"
        os.write(ours, b"sesame\n")
        process.communicate()
    os.close(ours), os.close(theirs)
    assert process.returncode == 0 and snr(pair[1], tmp_path / "back.wav") > 12
