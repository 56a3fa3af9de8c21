"""The adapter's two ends, joined directly."""

import os
import random
from concurrent.futures import Future
from types import SimpleNamespace
from unittest import mock

import pytest
from nvflare.fuel.f3.cellnet.defs import MessageHeaderKey, ReturnCode
from nvflare.fuel.f3.cellnet.utils import make_reply
from nvflare.fuel.f3.message import Message

from stegvox.federate.engine import executor
from stegvox.federate.engine.controller import Controller
from stegvox.federate.engine.pieces import ASK, Piece
from stegvox.federate.secure.encoding import MAX_SITES
from tests.federate.helpers import PATIENCE_S


@pytest.fixture
def controller():
    controller = Controller(mock.Mock())
    yield controller
    controller.close()


def test_idle_sites_hold_no_thread_and_all_get_a_message_once_it_is_posted(controller):
    question = Piece(b"", 0, 100, b"notice").to_bytes()
    held = [controller._ask(Message({MessageHeaderKey.ORIGIN: str(n)}, question)) for n in range(MAX_SITES)]
    assert all(isinstance(reply, Future) for reply in held)
    controller.post(b"work")
    assert {Piece.from_bytes(reply.result(PATIENCE_S).payload).content for reply in held} == {b"work"}
    assert controller.notices()["7"] == b"notice"


@pytest.mark.parametrize(("bytes_a_second", "most_requests"), [(2_000, 1200), (32_000, 120), (10**8, 30)])
def test_a_megabyte_goes_both_ways_whatever_the_speed_and_though_replies_are_lost(
    controller, monkeypatch, bytes_a_second, most_requests
):
    clock, chance, took = [0.0], random.Random(0), []
    monkeypatch.setattr(executor, "time", SimpleNamespace(monotonic=lambda: clock[0], sleep=lambda _: None))

    def send_request(*, topic, request, **_):
        request.set_header(MessageHeaderKey.ORIGIN, "north")
        reply = (controller._ask if topic == ASK else controller._answer)(request)
        took.append((len(request.payload) + len(reply.payload or b"")) / bytes_a_second)
        clock[0] += took[-1]
        return make_reply(ReturnCode.TIMEOUT) if chance.random() < 0.1 else reply

    site, message = executor.Executor(mock.Mock(), mock.Mock(send_request=send_request)), os.urandom(10**6)
    controller.post(message)
    ticket, fetched = site._fetch(bytes)
    site._deliver(ticket, fetched[::-1])
    assert controller.answers(more_than=0, timeout_s=0) == {"north": message[::-1]}
    assert len(took) < most_requests and max(took) < 20
