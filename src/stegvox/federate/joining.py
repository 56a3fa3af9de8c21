"""`join`: a site's process."""

from typing import NoReturn

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike
from stegvox.core.progress import log
from stegvox.data.clips import load_dataset
from stegvox.data.splits import split_validation
from stegvox.federate.errors import RefusalError
from stegvox.federate.kit import load_kit
from stegvox.federate.ledger import MODEL, Ledger, comparison_line
from stegvox.federate.messages import FINISH, Request, refusal_reply, share_reply
from stegvox.federate.site import Site


def join(kit: PathLike, *, data: PathLike) -> NoReturn:
    """Take part in the coordinator's runs with the data set `data`, until interrupted.

    The engine takes over the process: call this once, in a process of its own.
    """
    from stegvox.federate.engine.executor import connected

    own, clips = load_kit(kit, coordinator=False), load_dataset(data)
    try:
        split_validation(clips, seed=0)  # fail now, and not in the midst of everyone's run
    except StegvoxError as error:
        raise StegvoxError(f"{data}: {error}") from None
    site = Site(own.party, clips, Ledger(own.folder))
    with own.in_use(), connected(own) as executor:
        log.info(
            "Joined %s at %s as %s, with %d clips.", own.federation, own.address, own.party.name, len(clips)
        )
        executor.work(lambda message: reply(site, message))


def reply(site: Site, message: bytes) -> bytes:
    """The site's share, or why there is none. Only a refusal's words leave the site."""
    try:
        request = Request.from_bytes(message)
        share = site.answer(request)
    except RefusalError as refusal:
        log.warning("This site refused a request: %s", refusal)
        return refusal_reply(str(refusal))
    except Exception as error:
        log.error("Could not answer a request: %s", error if isinstance(error, StegvoxError) else repr(error))
        return refusal_reply("it could not answer; its own log says why")
    if request.step == FINISH:
        log.info("Run %s is finished: %s", request.run, site.ledger.run_folder(request.run) / MODEL)
        log.info(comparison_line(site.ledger.comparison(request.run)))
    else:
        log.info(
            "Run %s, round %d, %s: sending %d encrypted bytes.",
            request.run,
            request.round,
            request.step,
            len(share),
        )
    return share_reply(share)
