import threading

import pytest

from stegvox.g729.frames import pack
from stegvox.scanning.inputs import Arrived, Counted, read_inputs


@pytest.fixture
def sensed(tmp_path):
    """sensed(content) gives the tracks and the census that a scan would, having checked that they add up."""

    def sense(content):
        (path := tmp_path / "capture").write_bytes(content)
        tracks = []
        for event in read_inputs(path, threading.Event()):
            assert not isinstance(event, Exception), event
            if isinstance(event, Arrived):
                track = event.capture.identify(event.flow)
                event.capture.count(event.flow.channel, event.flow.captured_packets, is_stream=bool(track))
                tracks += [track] if track else []
            elif isinstance(event, Counted):
                census = event.capture.census
        assert census.packets == census.in_streams + census.explained.total() + census.unread.total()
        return tracks, census

    return sense


@pytest.fixture
def frames_in():
    return lambda track: [
        row.tobytes() for one in track.passages for row in pack(one.frames.fields[one.frames.is_speech])
    ]
