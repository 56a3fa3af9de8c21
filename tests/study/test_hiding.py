import json

import pytest

from stegvox.core.errors import StegvoxError
from stegvox.study.hiding import study_hiding


def test_the_study_through_the_command(cli, test_data, program, tmp_path):
    program("ffmpeg")
    printed = cli(
        "study", "hiding", test_data / "speech/en/test", "--pairs", 1, "--seconds", 3, "--out", tmp_path
    )
    assert printed.stdout == (tmp_path / "report.md").read_text()
    assert (tmp_path / "spectrograms.png").read_bytes().startswith(b"\x89PNG")
    scores = {
        (s["method"], s["signal"]): s for s in json.loads((tmp_path / "scores.json").read_text())["scores"]
    }
    clean = {method: score["snr_db"] for (method, signal), score in scores.items() if signal == "clean"}
    assert clean["clear"] > clean["modulo step alone"] > clean["lsb"] > clean["paper"] > 0
    assert scores["lsb", "carrier"]["snr_db"] >= 32
    assert not scores["clear", "MP3 128k"]["found"]
    assert scores["robust", "MP3 128k"]["stoi"] > 0.8
    # The baselines are put back in step, so a crop costs them only what was cut.
    assert scores["lsb", "cropped"]["stoi"] > 0.6


def test_one_recording_is_not_a_pair(test_data, tmp_path):
    with pytest.raises(StegvoxError, match="needs two recordings"):
        study_hiding(test_data / "speech/en/test/103.ogg", tmp_path)
