"""A site's end: a FLARE client that asks the coordinator for work, and accepts nothing else."""

import logging
import math
import socket
import ssl
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, NoReturn

from nvflare.apis.signal import Signal
from nvflare.fuel.f3.cellnet.cell import Cell
from nvflare.fuel.f3.cellnet.defs import CellChannel, CellChannelTopic, MessageHeaderKey, ReturnCode
from nvflare.fuel.f3.cellnet.fqcn import FQCN
from nvflare.fuel.f3.cellnet.utils import make_reply
from nvflare.fuel.f3.message import Message
from nvflare.fuel.f3.streaming.stream_const import STREAM_CHANNEL
from nvflare.private.fed.app.client import client_train
from nvflare.private.fed.client import fed_client_base
from nvflare.private.fed.client.client_req_processors import ClientRequestProcessors

from stegvox.core.errors import StegvoxError
from stegvox.core.progress import log
from stegvox.federate.engine.lockdown import running
from stegvox.federate.engine.pieces import ANSWER, ASK, CHANNEL, HOLD_S, MAX_MESSAGE_BYTES, Piece, PieceSize
from stegvox.federate.engine.workspace import tls_context
from stegvox.federate.kit import Kit

_REPLY_S = HOLD_S + 25
_REMINDER_S = 600


class Executor:
    def __init__(self, kit: Kit, cell: Any) -> None:
        self._kit, self._cell = kit, cell
        self._lost = Signal()
        self._down, self._up = PieceSize(), PieceSize()
        cell.core_cell.set_cell_disconnected_cb(lambda _: self._lost.trigger(True))

    def work(self, answer: Callable[[bytes], bytes], notice: Callable[[], bytes]) -> NoReturn:
        """Pass each of the coordinator's messages to `answer`, on this thread, and send back the result.

        Every question carries `notice()`, which is how a site speaks when it has nothing to answer.
        """
        while True:
            ticket, message = self._fetch(notice)
            self._deliver(ticket, answer(message))

    def _fetch(self, notice: Callable[[], bytes]) -> tuple[bytes, bytes]:
        ticket, message = b"", bytearray()
        while True:
            began, question = time.monotonic(), Piece(ticket, len(message), self._down.bytes, notice())
            answered, piece = self._send(ASK, question)
            if piece is None:
                if not answered:
                    self._down.adapt(0, math.inf)
                continue
            if piece.offset:  # the wait for a first piece says nothing of the link
                self._down.adapt(len(piece.content), time.monotonic() - began)
            ticket, message[piece.offset :] = piece.ticket, piece.content
            if len(message) >= min(piece.size, MAX_MESSAGE_BYTES):
                return ticket, bytes(message)

    def _deliver(self, ticket: bytes, answer: bytes) -> None:
        offset = 0
        while True:
            began, content = time.monotonic(), answer[offset : offset + self._up.bytes]
            answered, receipt = self._send(ANSWER, Piece(ticket, offset, len(answer), content))
            self._up.adapt(len(content), time.monotonic() - began if answered else math.inf)
            if receipt is not None:
                offset = receipt.offset
            elif answered:
                return

    def _send(self, topic: str, piece: Piece) -> tuple[bool, Piece | None]:
        """Whether the coordinator replied, and the piece in its reply, if any."""
        self._reconnect()
        self._lost = Signal()
        try:
            reply = self._cell.send_request(
                channel=CHANNEL,
                topic=topic,
                target=FQCN.ROOT_SERVER,
                request=Message(payload=piece.to_bytes()),
                timeout=_REPLY_S,
                abort_signal=self._lost,
            )
            code = reply.get_header(MessageHeaderKey.RETURN_CODE)
            if code == ReturnCode.OK:
                return True, Piece.from_bytes(reply.payload) if reply.payload else None
            if code == ReturnCode.TIMEOUT and not self._lost.triggered:
                log.warning("The coordinator did not reply in %d s; trying again.", _REPLY_S)
            elif code == ReturnCode.PROCESS_EXCEPTION:
                log.warning("The coordinator could not read this site's message; is it of the same release?")
                time.sleep(HOLD_S)
        except Exception as error:  # FLARE's errors share no base class
            log.warning("Dropped a message from the coordinator: %.200r", error)
        time.sleep(0.5)
        return False, None

    def _reconnect(self) -> None:
        if self._is_connected():
            return
        log.info("Lost the coordinator; waiting for it to come back.")
        _await_coordinator(self._kit)
        while not self._is_connected():
            time.sleep(0.5)
        log.info("Connected to %s again.", self._kit.address)

    def _is_connected(self) -> bool:
        return bool(self._cell.core_cell.is_cell_connected(FQCN.ROOT_SERVER))


class _SiteCell(Cell):  # type: ignore[misc]
    """Opens no port, and takes in replies only.

    FLARE's handlers would let the server deploy and start jobs, run commands, read files and the environment,
    and move the site to another server. A site applies its own policy only when the message asks it to.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options | {"create_internal_listener": False})
        self.logger = logging.getLogger("nvflare.site")
        self.core_cell.set_message_interceptor(_refuse_commands)

    def register_blob_cb(self, channel: str, *arguments: Any, **options: Any) -> None:
        if channel == CellChannel.RETURN_ONLY:  # of the chunked messages too
            super().register_blob_cb(channel, *arguments, **options)


def _refuse_commands(request: Any) -> Any:
    """Sees every request before its payload is read. The chunks of a reply arrive as requests too."""
    channel, topic = (request.get_header(key) for key in (MessageHeaderKey.CHANNEL, MessageHeaderKey.TOPIC))
    if channel == STREAM_CHANNEL or (channel, topic) == (CellChannel.CELLNET, CellChannelTopic.Bye):
        return None
    log.warning("Refused a command from the coordinator: %.80r", topic)
    return make_reply(ReturnCode.INVALID_REQUEST, error="a stegvox site takes no commands")


@contextmanager
def connected(kit: Kit) -> Iterator[Executor]:
    """Wait for the coordinator named in the kit, and register with it."""
    _await_coordinator(kit)
    ready: Future[Executor] = Future()
    create_admin_agent = client_train.create_admin_agent

    def registered(processors: Any, client: Any, engine: Any) -> None:
        create_admin_agent([], client, engine)
        ready.set_result(Executor(kit, client.cell))

    ClientRequestProcessors.request_processors.clear()
    fed_client_base.Cell = _SiteCell
    client_train.create_admin_agent = registered
    with running(kit, client_train, ready, local_rank=0) as executor:
        yield executor


def _await_coordinator(kit: Kit) -> None:
    """FLARE retries a failed handshake for ever without saying why, so try one first."""
    context, said, said_at = tls_context(kit), "", 0.0
    while True:
        try:
            with socket.create_connection((kit.host, kit.port), timeout=_REPLY_S) as connection:
                context.wrap_socket(connection, server_hostname=kit.host).close()
            return
        except ssl.SSLCertVerificationError as error:
            kit.check_dates()
            raise StegvoxError(
                f"{kit.folder}: the coordinator at {kit.address} is of another federation "
                f"({error.verify_message}); use kits from one run of `stegvox federate provision`"
            ) from None
        except OSError as error:
            cause = error.strerror or str(error)
            if cause != said or time.monotonic() - said_at > _REMINDER_S:
                kit.check_dates()
                log.info("Waiting for the coordinator at %s (%s).", kit.address, cause)
                said, said_at = cause, time.monotonic()
            time.sleep(1)
