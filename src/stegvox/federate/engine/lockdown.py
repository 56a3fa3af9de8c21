"""Starting FLARE inside this process, without the parts that a hostile peer could turn against it.

FLARE has no settings for these, so they are replaced; each replacement says what the original allows.
"""

import logging
import os
import threading
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import chdir, contextmanager
from functools import partial, partialmethod
from logging.handlers import RotatingFileHandler
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn

import aiohttp
import nvflare
from aiohttp import web
from nvflare.fuel.f3.cellnet.core_cell import CoreCell
from nvflare.fuel.f3.drivers import aio_http_driver, net_utils
from nvflare.fuel.f3.mpm import MainProcessMonitor
from nvflare.fuel.utils.argument_utils import parse_vars
from nvflare.fuel.utils.fobs import lobs
from nvflare.fuel.utils.fobs.fobs import FOBS_TYPE, Packer
from nvflare.private.fed import authenticator
from nvflare.private.fed.app import fl_conf

from stegvox.core.errors import StegvoxError
from stegvox.federate.engine.workspace import ORGANISATION, tls_context
from stegvox.federate.kit import Kit

PING_S = 40.0  # after this much silence; the connection is closed if half as long again brings no reply

_VERSION = "2.9.0"
_PLAIN_TYPES = {
    "tuple",
    "builtins.tuple",
    "nvflare.apis.shareable.Shareable",
    "nvflare.apis.fl_context.FLContext",
}


@contextmanager
def running(kit: Kit, program: ModuleType, ready: "Future[Any]", **arguments: Any) -> Iterator[Any]:
    """Run FLARE's server or client `program` on a thread, and yield `ready`'s result. Once a process."""
    if nvflare.__version__ != _VERSION:
        raise StegvoxError(
            f"nvflare {nvflare.__version__} is not reviewed; run: pip install nvflare=={_VERSION}"
        )
    _lock_down(kit)
    _mend(kit, program)
    _log_to(kit)
    program.configure_logging = lambda workspace: None  # type: ignore[attr-defined]
    settings = ["secure_train=true", f"uid={kit.party.name}", f"org={ORGANISATION}", "config_folder="]

    def main() -> None:
        try:
            program.main(Namespace(workspace=str(kit.folder), set=settings, **arguments))
        except BaseException:
            logging.getLogger("nvflare").exception("FLARE stopped")
        if not ready.done():
            ready.set_exception(
                StegvoxError(f"{kit.folder / 'engine.log'}: the engine did not start; see this log")
            )

    try:
        with chdir(os.curdir):  # FLARE changes the working folder as it starts
            threading.Thread(target=main, daemon=True).start()  # the threads that it starts are daemons too
            started = ready.result()
        yield started
    finally:
        MainProcessMonitor._stopping = True
        MainProcessMonitor._start_shutdown(shutdown_grace_time=0, cleanup_grace_time=3)


def _lock_down(kit: Kit) -> None:
    # It connects a socket to a private broadcast address to learn this machine's own.
    authenticator._get_client_ip = lambda: "0.0.0.0"
    # A header on any message makes the receiver connect to whatever address it names.
    CoreCell._add_adhoc_connector = lambda *_: None
    context = tls_context(kit)
    net_utils.get_ssl_context = lambda *_, **__: context
    # A message can hold a file, which is written to disk, or objects that stand for a path on this machine.
    lobs.get_datum_dir = lambda: _refuse("a file")
    lobs.get_dot_handler = lambda _: _refuse("something to download")
    unpack = Packer.unpack

    def unpack_plain(packer: Any, item: Any) -> Any:
        if type(item) is dict and item.get(FOBS_TYPE, "tuple") not in _PLAIN_TYPES:
            _refuse(item[FOBS_TYPE])
        return unpack(packer, item)

    Packer.unpack = unpack_plain


def _mend(kit: Kit, program: ModuleType) -> None:
    # It reads a site named `no`, `1` or `inf` as a boolean or a number.
    for module in (program, fl_conf):
        module.parse_vars = lambda items: parse_vars(items) | {"uid": kit.party.name}  # type: ignore[union-attr]
    # It never notices a connection that stays open and carries nothing, and waits 5 minutes for a new one.
    session, timeout = aiohttp.ClientSession, aiohttp.ClientTimeout(total=PING_S)
    session.ws_connect = partialmethod(session.ws_connect, heartbeat=PING_S)  # type: ignore[assignment, method-assign]
    aio_http_driver.aiohttp = SimpleNamespace(
        **vars(aiohttp) | {"ClientSession": partial(session, timeout=timeout)}
    )
    aio_http_driver.web = SimpleNamespace(
        **vars(web) | {"WebSocketResponse": lambda **own: web.WebSocketResponse(heartbeat=PING_S, **own)}
    )


def _refuse(what: object) -> NoReturn:
    raise ValueError(f"refused a message that holds {what!r}")


def _log_to(kit: Kit) -> None:
    handler = RotatingFileHandler(kit.folder / "engine.log", maxBytes=2**20, backupCount=1)
    handler.setFormatter(logging.Formatter("%(asctime)s %(name)s: %(message)s"))
    for name in ("nvflare", "aiohttp", "asyncio"):
        logger = logging.getLogger(name)
        logger.addHandler(handler)
        logger.setLevel(logging.WARNING)
        logger.propagate = False
