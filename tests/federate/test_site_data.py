import shutil

import numpy as np
import pytest

import stegvox
from stegvox.core.errors import StegvoxError
from stegvox.detect.detector import SHIPPED, load_detector
from stegvox.federate.plan import Plan
from stegvox.federate.run import Run, make_plan
from stegvox.federate.site_data import SiteData
from stegvox.federate.weights import unpack
from tests.federate.helpers import same_weights, tiny_clips


def own_clips(data, plan):
    return data.clips(plan, data.check(plan, None))


def test_a_data_set_is_cut_anew_to_the_runs_length():
    clips = tiny_clips(0, each=9)
    longer, _ = own_clips(SiteData(clips, trusted=True), Plan("tiny", 20))
    assert (len(longer), longer.is_stego.sum()) == (48, 24)
    assert np.array_equal(longer.inputs[4], np.concatenate(clips.inputs[9:11]))
    with pytest.raises(StegvoxError, match="same --seconds"):
        own_clips(SiteData(clips, trusted=True), Plan("tiny", 100))


def test_clean_calls_give_the_same_clips_wherever_the_folder_lies(calls, tmp_path):
    plan = Run.begin(Plan("drcm", 50)).plan
    here, moved = (
        SiteData(calls, trusted=True),
        SiteData(shutil.copytree(calls, tmp_path / "x"), trusted=True),
    )
    assert here.fingerprint(plan) == moved.fingerprint(plan)
    clips, lessons = own_clips(here, plan)
    assert (clips.inputs.shape, clips.is_stego.any()) == ((30 * 42, 50, 15), False)
    assert "cnv" in lessons and "pms" not in lessons  # drcm does not read the pitch


def test_a_method_that_a_data_set_holds_under_one_key_is_still_rehearsed(calls):
    plan = Plan("tiny", 100, lessons=("cnv-substitute", "pms"))
    for key, expected in ((None, ["pms"]), ("k", ["cnv-substitute", "pms"])):
        clips = stegvox.build_dataset(min(calls.iterdir()), methods=["cnv-substitute"], rates=[1], key=key)
        assert own_clips(SiteData(clips, trusted=True), plan)[1] == expected


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "no such folder"), (b"\xff" * 99, "fewer than 4 readable")]
)
def test_a_folder_without_calls_is_refused(tmp_path, content, cause):
    if content:
        (tmp_path / "calls").mkdir()
        (tmp_path / "calls/a.pcap").write_bytes(content)
    with pytest.raises(StegvoxError, match=f"calls: .*{cause}"):
        SiteData(tmp_path / "calls")


@pytest.mark.parametrize("name", SHIPPED.names)
def test_every_shipped_detector_reaches_a_site_whole(name):
    run, shipped = Run.begin(make_plan(None, name, None, {}), name), load_detector(name)
    arrived = unpack(run.plan, run.start)
    assert same_weights(arrived, shipped)
    assert (arrived.lessons, arrived.shape.codec, arrived.shortest_run) == (
        shipped.lessons,
        shipped.shape.codec,
        shipped.shortest_run,
    )
