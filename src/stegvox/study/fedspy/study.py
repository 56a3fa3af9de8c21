"""`study fedspy`: train what is missing, gather the results, and write the report."""

import platform
from collections.abc import Sequence
from dataclasses import asdict
from importlib import metadata
from pathlib import Path

import joblib
import torch
from llvmlite.binding import get_host_cpu_name

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, Paths, check_output_folder, write_bytes
from stegvox.core.progress import log
from stegvox.federate.plan import Plan
from stegvox.study.document import Picture, to_html, to_markdown
from stegvox.study.fedspy import grid
from stegvox.study.fedspy.cell import site_languages
from stegvox.study.fedspy.grid import EXPERIMENTS, SIZES, Cell
from stegvox.study.fedspy.liars import LIES
from stegvox.study.fedspy.poisoning import LEAST_SPEAKERS, plan_trials
from stegvox.study.fedspy.report import report
from stegvox.study.fedspy.results import Record, Results
from stegvox.study.fedspy.runner import run_cells, run_trials
from stegvox.study.fedspy.speech import find_speech
from stegvox.study.fedspy.store import Store
from stegvox.study.fedspy.timing import detection_times
from stegvox.study.regimes import FEDSPY


def study_fedspy(
    speech: Paths,
    out: PathLike,
    *,
    size: str = "standard",
    only: Sequence[str] = EXPERIMENTS,
    seed: int = 0,
    force: bool = False,
) -> Results:
    """Rerun the FedSpy paper's evaluation on `speech`, a folder for each language, and report it in `out`.

    `size` is "quick", "standard" or "full", and `only` names experiments. Each finished cell is kept in
    `out`/cache, so a repeated call trains only what is missing.
    """
    chosen = [name.lower() for name in only]
    for noun, names, known in (("size", [size], SIZES), ("experiment", chosen or [""], EXPERIMENTS)):
        if unknown := [name for name in names if name not in known]:
            raise StegvoxError(f"no {noun} is named '{unknown[0]}'; choose from {', '.join(known)}")
    Plan(grid.MODELS[0], 1, seed=seed + SIZES[size].repeats - 1)  # refuses a seed out of range
    cache = Path(out, "cache")
    check_output_folder(out, force=force or (cache / "data").is_dir(), inputs=speech)
    store = Store(cache, find_speech(speech))
    languages = store.speech.languages
    planned = grid.plan_cells(SIZES[size], len(languages), seed)
    planned = {name: cells for name, cells in planned.items() if name in chosen}
    speakers = [len({one.speaker for one in side}) for side in (store.speech.training, store.speech.test)]
    trials = plan_trials(SIZES[size].poisoning, [*LIES][: SIZES[size].lies], seed) * (
        grid.POISONING in chosen
    )
    if trials and speakers[0] < LEAST_SPEAKERS:
        lack = f"poisoning needs {LEAST_SPEAKERS} speakers to train on, and the speech has {speakers[0]}"
        if not planned:
            raise StegvoxError(lack)
        log.warning("Leaving an experiment out: %s.", lack)
        trials = []
    run_cells([cell for cells in planned.values() for cell in cells], store)
    run_trials(trials, store)

    options = [f"--{size}"] * (size != "standard") + [f"--seed {seed}"] * (seed != 0)
    named = [name for name in EXPERIMENTS if name in chosen]
    options += [f"--only {','.join(named)}"] * (len(named) < len(EXPERIMENTS))
    timed = planned.pop(grid.TIMING, [])
    settings = grid.agency_settings(SIZES[size].others, len(languages))
    scenarios = {setting: name for name, setting in settings.items()}
    results = Results(
        stegvox=metadata.version("stegvox"),
        options=" ".join(options),
        hardware=_hardware(),
        languages=languages,
        speakers=speakers,
        poisoning=[store.load(trial)[0] for trial in trials],
        detection_times=detection_times(timed, store) if timed else [],
        records=[
            _record(name, scenarios.get(cell.setting, ""), cell, store)
            for name, cells in planned.items()
            for cell in cells
        ],
    )
    results = Results.from_json(results.to_json(), out)  # rounded, so that the file gives the same report
    for path, content in render(results).items():
        write_bytes(Path(out, path), content, force=True)
    return results


def render(results: Results) -> dict[str, bytes]:
    """The contents of results.json, results.csv, results.md with its figures, and report.html, by path."""
    blocks = report(results)
    pictures = {block.path: block.png() for block in blocks if isinstance(block, Picture)}
    texts = {
        "results.json": results.to_json(),
        "results.csv": results.to_csv(),
        "results.md": to_markdown(blocks),
        "report.html": to_html(blocks, pictures),
    }
    return {name: text.encode(errors="replace") for name, text in texts.items()} | pictures


def _record(experiment: str, scenario: str, cell: Cell, store: Store) -> Record:
    result, variant = store.load(cell)[0], ""
    if cell.regime == FEDSPY and experiment in (grid.PRECISION, grid.AGENCIES):
        variant = grid.AVERAGINGS[cell.momentum, cell.centring] if scenario else cell.precision
    sites = [
        {"pairs": pairs, **asdict(hiding), "language": language}
        for pairs, hiding, language in zip(
            result["site_pairs"], cell.setting.hidings, site_languages(cell.setting, store), strict=True
        )
    ]
    return Record(
        experiment,
        scenario,
        cell.model,
        cell.regime,
        variant,
        cell.seed,
        cell.max_epochs,
        result["cpu_seconds"],
        sites,
        result["networks"],
    )


def _hardware() -> str:
    processor = get_host_cpu_name()
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    return f"{joblib.cpu_count()} cores ({platform.machine()}, {processor}) and {gpu}"
