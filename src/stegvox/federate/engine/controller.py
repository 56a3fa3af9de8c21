"""The coordinator's end: a FLARE server that hands one message to every site and gathers their answers."""

import ipaddress
import math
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
from stegvox.federate.engine.lockdown import running
from stegvox.federate.engine.pieces import (
    ANSWER,
    ASK,
    CHANNEL,
    HOLD_S,
    MAX_MESSAGE_BYTES,
    MAX_PIECE_BYTES,
    TICKET_BYTES,
    Piece,
)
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
        self._ticket, self._posted = b"", b""
        self._answers: dict[str, bytes] = {}
        self._arriving: dict[str, bytearray] = {}
        self._notices: dict[str, bytes] = {}
        self._heard: dict[str, float] = {}
        self._asked: dict[str, float] = {}
        # FLARE has 64 threads for requests, so a question that must wait holds a future and no thread.
        self._held: list[tuple[float, str, Piece, Future[Any]]] = []
        self._closed = False
        cell.register_request_cb(channel=CHANNEL, topic=ASK, cb=self._ask)
        cell.register_request_cb(channel=CHANNEL, topic=ANSWER, cb=self._answer)
        cell.core_cell.set_message_interceptor(self._hear)
        threading.Thread(target=self._release_questions, daemon=True).start()

    def post(self, message: bytes | None) -> None:
        """Replace the message that awaits answers. None withdraws it."""
        with self._changed:
            self._ticket = b"" if message is None else secrets.token_bytes(TICKET_BYTES)
            self._posted, self._answers, self._arriving = message or b"", {}, {}
            self._changed.notify_all()

    def answers(self, *, more_than: int, timeout_s: float) -> dict[str, bytes]:
        """The answers so far by site name, once there are `more_than` so many or the time is up."""
        with self._changed:
            self._changed.wait_for(lambda: len(self._answers) > more_than, timeout_s)
            return dict(self._answers)

    def notices(self) -> dict[str, bytes]:
        """What each site sent with its latest question."""
        return dict(self._notices)

    def last_asked(self, site: str) -> float:
        """When the site last asked for work or sent some, by `time.monotonic`."""
        return self._asked.get(site, -math.inf)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self.post(None)

    def is_connected(self, site: str) -> bool:
        heard = time.monotonic() - self._heard.get(site, -math.inf) < _SILENT_S
        return heard and bool(self.cell.core_cell.is_cell_connected(site))

    def _hear(self, message: Any) -> Any:
        self._heard[_sender(message)] = time.monotonic()
        if message.get_header(MessageHeaderKey.CHANNEL) in _OPEN_CHANNELS:
            return None
        return make_reply(ReturnCode.INVALID_REQUEST, error="a stegvox coordinator takes no commands")

    def _ask(self, request: Any) -> Any:
        site, wanted = _sender(request), Piece.from_bytes(request.payload)
        with self._changed:
            self._notices[site], self._asked[site] = wanted.content, time.monotonic()
            if self._is_due(site):
                return self._offer(site, wanted)
            reply: Future[Any] = Future()
            self._held.append((time.monotonic() + HOLD_S, site, wanted, reply))
            return reply

    def _is_due(self, site: str) -> bool:
        return self._closed or bool(self._ticket and site not in self._answers)

    def _offer(self, site: str, wanted: Piece) -> Any:
        if self._closed:
            return make_reply(ReturnCode.SERVICE_UNAVAILABLE)
        if not self._is_due(site):
            return make_reply(ReturnCode.OK)
        offset = wanted.offset if wanted.ticket == self._ticket else 0
        content = self._posted[offset : offset + min(wanted.size, MAX_PIECE_BYTES)]
        return make_reply(
            ReturnCode.OK, body=Piece(self._ticket, offset, len(self._posted), content).to_bytes()
        )

    def _release_questions(self) -> None:
        while not self._closed:
            with self._changed:
                self._changed.wait_for(lambda: any(self._is_due(site) for _, site, *_ in self._held), 0.5)
                held, self._held, replies = self._held, [], []
                for deadline, site, wanted, reply in held:
                    if self._is_due(site) or deadline < time.monotonic():
                        replies.append((reply, self._offer(site, wanted)))
                    else:
                        self._held.append((deadline, site, wanted, reply))
            for reply, offer in replies:
                reply.set_result(offer)

    def _answer(self, request: Any) -> Any:
        """Replies with how much of the answer has come, or with nothing if no more is wanted."""
        site, piece = _sender(request), Piece.from_bytes(request.payload)
        with self._changed:
            self._asked[site] = time.monotonic()
            if piece.ticket != self._ticket or site in self._answers or piece.size > MAX_MESSAGE_BYTES:
                return make_reply(ReturnCode.OK)
            arrived = self._arriving.setdefault(site, bytearray())
            if piece.offset <= len(arrived):
                arrived[piece.offset :] = piece.content
            if len(arrived) < piece.size:
                return make_reply(ReturnCode.OK, body=Piece(piece.ticket, len(arrived), 0).to_bytes())
            self._answers[site] = bytes(self._arriving.pop(site))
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
