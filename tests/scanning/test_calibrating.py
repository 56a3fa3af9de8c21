import numpy as np
import pytest

import stegvox
from stegvox.core.errors import StegvoxError
from stegvox.g729.frames import Stream


def hide_in(call, folder, method, rate, seed=0):
    stegvox.write_stream(
        stegvox.embed(call, method=method, rate=rate, key="k", seed=seed), folder / call.name, force=True
    )
    return folder / call.name


def flagged(paths, **options):
    return {result.file for result in stegvox.scan(paths, **options) if result.verdict == "stego"}


def test_calibration_moves_the_threshold_to_a_sites_own_traffic(calls, tmp_path):
    """Here the site's "clean" calls all look like stego, as a strange encoder's might."""
    (site := tmp_path / "site").mkdir()
    for seed, call in enumerate(sorted(calls.iterdir())):
        hide_in(call, site, "cnv-substitute", 0.15, seed)
    assert len(flagged(site)) == 30
    stegvox.calibrate(site, out=tmp_path / "model")
    assert len(flagged(site, model=tmp_path / "model")) <= 1
    assert flagged(hide_in(call, tmp_path, "cnv-substitute", 0.8), model=tmp_path / "model")
    with pytest.raises(StegvoxError, match="at least 20"):
        stegvox.calibrate(call)
    with pytest.raises(StegvoxError, match="input"):
        stegvox.calibrate(site, model=tmp_path / "model", out=tmp_path / "model", force=True)


def test_stego_calls_among_the_clean_are_named_and_hide_nothing(calls, prompts, tmp_path, caplog):
    (site := tmp_path / "site").mkdir()
    for call in calls.iterdir():
        (site / call.name).write_bytes(call.read_bytes())
    stego = {str(hide_in(calls / "call-03.g729", site, "cnv-substitute", 0.2)), str(site / "burst.g729")}
    burst = prompts.fields[63_000:65_100].copy()
    burst[500:1000] = stegvox.embed(
        Stream.of_speech(burst[500:1000]), method="cnv", rate=1, key="k", seed=0
    ).fields
    stegvox.write_stream(Stream.of_speech(burst), site / "burst.g729")

    detector = stegvox.calibrate(site)
    assert {message.partition(": ")[0] for message in caplog.messages} == stego
    assert flagged(site, model=detector) == stego
    honest = stegvox.calibrate(calls).calibration
    np.testing.assert_allclose(detector.calibration.tail[0], honest.tail[0], rtol=0.3)
