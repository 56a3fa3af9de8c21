"""The coordinator's end: a FLARE server that hands one message to every site and gathers their answers."""

import ipaddress
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from nvflare.fuel.f3.cellnet.cell import Cell
from nvflare.fuel.f3.cellnet.defs import CellChannel, MessageHeaderKey, ReturnCode
from nvflare.fuel.f3.cellnet.utils import make_reply
from nvflare.fuel.f3.streaming.stream_const import STREAM_CHANNEL
from nvflare.private.fed.app.server import server_train
from nvflare.private.fed.server import fed_server

from stegvox.core.errors import StegvoxError
from stegvox.federate.engine.lockdown import ANSWER, ASK, CHANNEL, HOLD_S, TICKET_BYTES, running
from stegvox.federate.kit import Kit

_OPEN_CHANNELS = (
    CellChannel.SERVER_MAIN,
    CellChannel.CELLNET,
    STREAM_CHANNEL,
)  # registration, goodbyes, chunks
_SILENT_S = 40  # four missed heartbeats


class Controller:
    """A site asks for the posted message until it has answered it, so either end can restart at any time."""

    def __init__(self, cell: Any) -> None:
        self.cell = cell
        self._changed = threading.Condition()
        self._posted = b""  # a ticket, which the answers repeat, and the message
        self._answers: dict[str, bytes] = {}
        self._heard: dict[str, float] = {}
        self._closed = False
        cell.register_request_cb(channel=CHANNEL, topic=ASK, cb=self._ask)
        cell.register_request_cb(channel=CHANNEL, topic=ANSWER, cb=self._answer)
        cell.core_cell.set_message_interceptor(self._hear)

    def post(self, message: bytes | None) -> None:
        """Replace the message that awaits answers. None withdraws it."""
        with self._changed:
            self._posted = b"" if message is None else secrets.token_bytes(TICKET_BYTES) + message
            self._answers = {}
            self._changed.notify_all()

    def answers(self, *, more_than: int, timeout_s: float) -> dict[str, bytes]:
        """The answers so far by site name, once there are `more_than` so many or the time is up."""
        with self._changed:
            self._changed.wait_for(lambda: len(self._answers) > more_than, timeout_s)
            return dict(self._answers)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self.post(None)

    def is_connected(self, site: str) -> bool:
        heard = time.monotonic() - self._heard.get(site, -_SILENT_S) < _SILENT_S
        return heard and bool(self.cell.core_cell.is_cell_connected(site))

    def _hear(self, message: Any) -> Any:
        self._heard[_sender(message)] = time.monotonic()
        if message.get_header(MessageHeaderKey.CHANNEL) in _OPEN_CHANNELS:
            return None
        return make_reply(ReturnCode.INVALID_REQUEST, error="a stegvox coordinator takes no commands")

    def _ask(self, request: Any) -> Any:
        site = _sender(request)
        with self._changed:
            due = self._changed.wait_for(
                lambda: self._closed or (self._posted and site not in self._answers), HOLD_S
            )
            if self._closed:
                return make_reply(ReturnCode.SERVICE_UNAVAILABLE)
            return make_reply(ReturnCode.OK, body=self._posted if due else None)

    def _answer(self, request: Any) -> Any:
        answer = bytes(request.payload)
        with self._changed:
            if self._posted and answer[:TICKET_BYTES] == self._posted[:TICKET_BYTES]:
                self._answers[_sender(request)] = answer[TICKET_BYTES:]
                self._changed.notify_all()
        return make_reply(ReturnCode.OK)


def _sender(message: Any) -> str:
    return str(message.get_header(MessageHeaderKey.ORIGIN))


@contextmanager
def listening(kit: Kit, interface: str | None = None) -> Iterator[Controller]:
    """Serve on the kit's port at the IPv4 address `interface`: by default all, unless the kit is local."""
    interface = interface or _default_interface(kit.host)
    try:  # FLARE would retry a port that is taken for ever, in silence
        socket.create_server((str(ipaddress.IPv4Address(interface)), kit.port)).close()
    except (OSError, ValueError) as error:
        raise StegvoxError(f"cannot listen on {interface}:{kit.port}: {error}") from None

    def server_cell(**options: Any) -> Any:
        # One port, with no administration on it, and no second listener in the clear for job processes.
        return Cell(
            **options | {"root_url": f"http://{interface}:{kit.port}", "create_internal_listener": False}
        )

    ready: Future[Controller] = Future()
    create_admin_server = server_train.create_admin_server

    def started(server: Any, **options: Any) -> Any:
        admin_server = create_admin_server(server, enable_hci=False, **options)
        ready.set_result(Controller(server.cell))
        return admin_server

    fed_server.Cell = server_cell
    server_train.create_admin_server = started
    with running(kit, server_train, ready) as controller:
        try:
            yield controller
        finally:
            controller.close()


def _default_interface(host: str) -> str:
    if host == "localhost":
        return "127.0.0.1"
    try:
        return host if ipaddress.IPv4Address(host).is_loopback else "0.0.0.0"
    except ValueError:
        return "0.0.0.0"
