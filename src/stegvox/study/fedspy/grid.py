"""What the study trains: a cell for each model, regime, setting and seed, gathered into experiments."""

from dataclasses import dataclass, replace
from itertools import product

from stegvox.federate.plan import MOMENTUM, PRECISIONS, default_momentum
from stegvox.study.regimes import CENTRAL, FEDSPY, LOCAL, REGIMES

MODELS = ("rnn-sm", "fcem", "drcm", "codecnet")
EXPERIMENTS = ("tables", "rates", "clients", "timing", "precision", "agencies", "poisoning")
TABLES, RATES, CLIENTS, TIMING, PRECISION, AGENCIES, POISONING = EXPERIMENTS
SUBSTITUTE, CNV = "cnv-substitute", "cnv"
SITES = 4
# By the coordinator's momentum, and whether it centres.
AVERAGINGS = {
    (0.0, False): "plain",
    (MOMENTUM, False): "momentum",
    (0.0, True): "centring",
    (MOMENTUM, True): "both",
}


@dataclass(frozen=True)
class Hiding:
    """How a site makes its stego clips."""

    method: str = SUBSTITUTE
    rate: float = 0.2
    key: str = "A"


@dataclass(frozen=True)
class Setting:
    """The data of a cell: for each site, a way of hiding and a share of the speakers."""

    pairs: int
    test_pairs: int
    hidings: tuple[Hiding, ...]
    shares: tuple[int, ...]
    by_language: bool = False  # the sites take the languages in turn, one each


@dataclass(frozen=True)
class Cell:
    """One training run. The last three fields are those of FedSpy's `Plan`."""

    model: str
    regime: str
    setting: Setting
    max_epochs: int
    seed: int
    momentum: float
    centring: bool = True
    precision: str = "full"


@dataclass(frozen=True)
class Scale:
    pairs: int
    test_pairs: int
    max_epochs: int

    def alike(self, hiding: Hiding, sites: int = SITES) -> Setting:
        """Equal sites that all hide in one way, as in the paper."""
        return Setting(self.pairs, self.test_pairs, (hiding,) * sites, (1,) * sites)


@dataclass(frozen=True)
class Size:
    """How large a study is. `repeats` is the number of seeds where differences are small."""

    tables: Scale
    others: Scale
    cnv_models: tuple[str, ...]
    rates: tuple[float, ...]
    clients: tuple[int, ...]
    repeats: int
    poisoning: Scale = Scale(6_000, 2_000, 6)
    lies: int | None = None  # how many of them to try; by default all


_PAPER, _REDUCED, _TINY = Scale(20_000, 5_000, 200), Scale(2_000, 2_000, 60), Scale(400, 200, 3)
SIZES = {
    "quick": Size(_TINY, _TINY, MODELS[3:], (0.1, 1), (4, 8), 1, Scale(400, 200, 2), 1),
    "standard": Size(_PAPER, _REDUCED, MODELS[2:], (0.1, 0.2, 0.5, 1), (4, 8, 16), 3),
    "full": Size(
        _PAPER, _PAPER, MODELS, tuple(tenths / 10 for tenths in range(1, 11)), (3, 4, 6, 8, 12, 16), 3
    ),
}


def agency_settings(scale: Scale, languages: int) -> dict[str, Setting]:
    """Federations whose members differ. With one language, they cannot differ in that."""
    alike = scale.alike(Hiding())
    settings = {
        "methods": replace(
            alike, hidings=tuple(Hiding(m, 0.5) for m in (CNV, SUBSTITUTE, "pms", "pulse-lsb"))
        ),
        "keys": replace(alike, hidings=tuple(Hiding(CNV, 0.5, key) for key in "ABCD")),
        "languages": replace(alike, by_language=True),
        "amounts": replace(alike, shares=(70, 20, 7, 3)),
    }
    return {name: setting for name, setting in settings.items() if languages > 1 or not setting.by_language}


def plan_cells(size: Size, languages: int, seed: int) -> dict[str, list[Cell]]:
    """The cells of each experiment but POISONING. Experiments may share cells."""

    def cell(model: str, regime: str, setting: Setting, scale: Scale = size.others, seed: int = seed) -> Cell:
        return Cell(model, regime, setting, scale.max_epochs, seed, default_momentum(model))

    others, seeds = size.others, range(seed, seed + size.repeats)
    table_rows = [*product([SUBSTITUTE], MODELS), *product([CNV], size.cnv_models)]
    agencies = [
        cell("codecnet", regime, setting, seed=seed)
        for setting, regime, seed in product(
            agency_settings(others, languages).values(), (LOCAL, FEDSPY, CENTRAL), seeds
        )
    ]
    return {
        TABLES: [
            cell(model, regime, size.tables.alike(Hiding(method)), size.tables)
            for (method, model), regime in product(table_rows, REGIMES)
        ],
        RATES: [
            cell(model, regime, others.alike(Hiding(rate=float(rate))))
            for model, regime, rate in product(MODELS, REGIMES, size.rates)
        ],
        CLIENTS: [
            cell(model, FEDSPY, others.alike(Hiding(rate=0.5), sites), seed=seed)
            for model, sites, seed in product(MODELS, size.clients, seeds)
        ],
        TIMING: [
            cell(model, regime, others.alike(Hiding(rate=0.1)))
            for model, regime in product(MODELS, (FEDSPY, CENTRAL))
        ],
        PRECISION: [
            replace(cell(model, FEDSPY, others.alike(Hiding(rate=0.5)), seed=seed), precision=precision)
            for model, precision, seed in product(MODELS, PRECISIONS, seeds)
        ],
        AGENCIES: [
            replace(one, momentum=momentum, centring=centring)
            for one in agencies
            for momentum, centring in (AVERAGINGS if one.regime == FEDSPY else [(one.momentum, one.centring)])
        ],
    }
