"""`serve`: the coordinator's process."""

from typing import NoReturn

from stegvox.core.files import PathLike
from stegvox.core.progress import log
from stegvox.federate.kit import load_kit


def serve(kit: PathLike, *, listen: str | None = None) -> NoReturn:
    """Be the coordinator until interrupted. `listen` is the local IPv4 address to take connections on.

    The engine takes over the process: call this once, in a process of its own.
    """
    own = load_kit(kit, coordinator=True)
    own.check_dates()
    with own.in_use():  # before the slow imports, so that a `run` started alongside finds it
        from stegvox.federate.engine.controller import listening
        from stegvox.federate.supervisor import Supervisor

        with listening(own, listen) as controller:
            log.info(
                "Coordinating %s at %s for %s.", own.federation, own.address, ", ".join(own.party.roster)
            )
            Supervisor(own, controller).work()
