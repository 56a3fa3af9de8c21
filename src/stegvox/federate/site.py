"""A site: it trains on its own clips, and lets nothing out but encrypted terms of sums."""

import json
from dataclasses import asdict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stegvox.core.archive import Arrays, below, prefixed
from stegvox.core.errors import StegvoxError
from stegvox.core.files import write_bytes
from stegvox.data.clips import Clips
from stegvox.data.splits import split_validation
from stegvox.detect.detector import check_clips
from stegvox.detect.export import export_detector
from stegvox.detect.learner import Learner
from stegvox.detect.metrics import measure
from stegvox.detect.models.network import find_network
from stegvox.detect.training import epoch_seed, fingerprint
from stegvox.federate.census import census_terms, check_total
from stegvox.federate.errors import RefusalError
from stegvox.federate.ledger import COMPARISON, MODEL, Ledger
from stegvox.federate.messages import CALIBRATE, CENSUS, CENTRE, FINISH, UPDATE, Request
from stegvox.federate.plan import Plan
from stegvox.federate.roster import Party
from stegvox.federate.secure.scheme import encrypt
from stegvox.federate.weights import to_detector, to_network, to_vector


def data_fingerprint(clips: Clips) -> str:
    labels = clips.methods.tolist(), clips.sources.tolist(), clips.carrying is None
    return fingerprint([clips.inputs, clips.rates], *labels)


class Site:
    """Its data, key, roster and scheme are its own. A request brings only numbers and a network's name."""

    def __init__(self, party: Party, clips: Clips, ledger: Ledger) -> None:
        self.party, self.ledger, self._clips = party, ledger, clips
        self._data = data_fingerprint(clips)
        self._split_plan: Plan | None = None

    def answer(self, request: Request) -> bytes:
        """This site's share of the step's sum. The same request gets the same bytes, even after a restart."""
        if request.roster != self.party.roster:
            raise RefusalError("the roster is not the one in its kit")
        terms = fingerprint([], self._data, request.plan.to_json())
        last = self.ledger.check(request, terms)
        if last is not None and last.tag == request.tag.hex():
            share = last.share
        else:
            state = last.state if last else {}
            share = self._take_step(request, state)
            self.ledger.record(request, terms, share, state)
        self.ledger.log(request, share)
        return share

    def _take_step(self, request: Request, state: Arrays) -> bytes:
        """Compute and encrypt the answer. `state` is changed in place."""
        self._prepare(request.plan)
        if request.step == FINISH:
            self._finish(request, state["start_log_odds"])
            state.clear()
            return b""
        learner, encoding = Learner(to_network(request.plan, request.weights)), request.encoding
        if request.step == UPDATE:
            check_total(self.party, request.run, request.samples, request.proof)
            update = self._train(learner, request, state) - request.origin
            values = encoding.encode(update, weight=len(self._training) / request.samples)
        else:
            values = encoding.encode_term(self._figures(learner, request, state), sites=len(request.roster))
        return encrypt(self.party.key, request.tag, values, bits=encoding.bits)

    def _prepare(self, plan: Plan) -> None:
        if plan == self._split_plan:
            return
        try:
            network = find_network(plan.model)
        except StegvoxError:
            raise RefusalError(f"it has no model named {plan.model[:40]!r}") from None
        try:
            check_clips(self._clips, "its data", plan.model, codec=network.codec, fields=network.fields)
        except StegvoxError as error:
            raise RefusalError(str(error)) from None
        if self._clips.clip_length != plan.clip_length:
            raise RefusalError(
                f"its clips are {self._clips.clip_length} long, and the run's {plan.clip_length}; "
                "give every data set and the run the same --seconds"
            )
        clips = self._clips if plan.frame_labels else self._clips.without_frame_labels()
        self._training, self._validation = split_validation(clips, seed=plan.seed)
        self._split_plan = plan

    def _train(self, learner: Learner, request: Request, state: Arrays) -> NDArray[np.float32]:
        """Adam's moments stay at the site from round to round."""
        learner.load_state(learner.state() | prefixed("adam", below("adam", state)))
        centred = request.plan.centring and learner.network.centred
        for epoch in range(request.plan.local_epochs):
            seed = epoch_seed(request.plan.seed, request.round, epoch, self.party.key.party)
            try:
                learner.train_epoch(
                    self._training, seed=seed, learning_rate=request.learning_rate, own_methods=centred
                )
            except StegvoxError:
                raise RefusalError("its update holds NaN or infinity; try another --seed") from None
        state |= prefixed("adam", below("adam", learner.state()))
        return to_vector(learner.network)

    def _figures(self, learner: Learner, request: Request, state: Arrays) -> ArrayLike:
        if request.step == CALIBRATE:
            return export_detector(learner.network, request.plan.model, {}).tally(self._validation)
        if request.step == CENTRE:
            return learner.loss_slopes(self._validation).ravel()
        figures = list(learner.validate(self._validation))
        if request.step != CENSUS:
            return figures
        state["start_log_odds"] = learner.log_odds(self._validation).numpy()
        return [*census_terms(self.party, request.run, len(self._training)), *figures]

    def _finish(self, request: Request, start_log_odds: NDArray[np.float32]) -> None:
        """Write the model, and how it compares with the starting one. The comparison stays at the site."""
        tally = np.array(request.result["tally"], np.float64)
        detector = to_detector(request.plan, request.weights, dict(request.result["facts"]), tally)
        log_odds = {"start": start_log_odds, "federated": detector.log_odds(self._validation.inputs)}
        comparison = {name: asdict(measure(odds, self._validation)) for name, odds in log_odds.items()}
        folder = self.ledger.run_folder(request.run)
        write_bytes(folder / COMPARISON, json.dumps(comparison, indent=2).encode(), force=True)
        detector.save(folder / MODEL, force=True)
