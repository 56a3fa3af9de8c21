import json
import os

from tests.hiding.measure import snr


def test_sender_and_receiver_each_need_only_their_half_and_no_torch(cli, pair, tmp_path):
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path)}}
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
    assert "nothing found" in cli("reveal", pair[0], out, status=1).stderr
    assert "only lossless" in cli("hide", *pair, tmp_path / "out.mp3", status=2).stderr
    assert "not readable as audio" in cli("reveal", __file__, out, status=2).stderr
    assert "is a pipe" in cli("reveal", "/dev/stdin", out, status=2, input="").stderr
    assert "carrier SNR 28." in cli("hide", *pair, out, "--model", "Robust").stdout
    assert "--force" in cli("hide", *pair, out, status=2).stderr
