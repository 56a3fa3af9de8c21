"""`join`: a site's process."""

from typing import NoReturn

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike
from stegvox.core.progress import log
from stegvox.detect.detector import load_detector
from stegvox.federate.errors import RefusalError
from stegvox.federate.kit import load_kit
from stegvox.federate.ledger import MODEL, Ledger, comparison_lines
from stegvox.federate.messages import FINISH, Reply, Request, write_notice
from stegvox.federate.site import Site
from stegvox.federate.site_data import SiteData


def join(
    kit: PathLike, *, data: PathLike, model: PathLike | None = None, trust_data: bool = False
) -> NoReturn:
    """Take part in the coordinator's runs until interrupted, with a data set or a folder of clean calls.

    The site adopts a run's model only if that is no worse than `model`, by default the run's starting one.
    The engine takes over the process: call this once, in a process of its own.
    """
    from stegvox.federate.engine.executor import connected

    own = load_kit(kit, coordinator=False)
    own.check_dates()
    own_model = None if model is None else load_detector(model)
    site_data, ledger = SiteData(data, trusted=trust_data), Ledger(own.folder)
    site_data.check_before_joining(own_model)
    site = Site(own.party, site_data, ledger, own_model)
    with own.in_use(), connected(own) as executor:
        log.info("Joined %s at %s as %s, with %s.", own.federation, own.address, own.party.name, site_data)

        def answer(message: bytes) -> bytes:
            return reply(site, message).to_bytes()

        executor.work(answer, lambda: write_notice(ledger.consents()))


def reply(site: Site, message: bytes) -> Reply:
    """The site's share and vote, or why there are none. Only a refusal's words leave the site."""
    try:
        request = Request.from_bytes(message)
        answer = site.answer(request)
    except RefusalError as refusal:
        log.warning("This site refused a request: %s", refusal.detail)
        return Reply(refusal=str(refusal))
    except Exception as error:
        log.error("Could not answer a request: %s", error if isinstance(error, StegvoxError) else repr(error))
        return Reply(refusal="it could not answer; its own log says why")
    if request.step == FINISH:
        log.info("Run %s is finished: %s", request.run, site.ledger.run_folder(request.run) / MODEL)
        log.info("%s", "\n".join(comparison_lines(site.ledger.comparison(request.run))))
    else:
        vote = "" if answer.vote is None else f", and a vote of {'yes' if answer.vote else 'no'}"
        sent = f"{len(answer.share)} encrypted bytes{vote}"
        log.info("Run %s, round %d, %s: sending %s.", request.run, request.round, request.step, sent)
    return answer
