"""`dataset`."""

from pathlib import Path
from typing import Annotated

import typer

from stegvox.cli.keys import Key, KeyFile, read_key
from stegvox.cli.options import Force, Seed, parse_share, split_list
from stegvox.core.errors import StegvoxError
from stegvox.core.files import check_output_folder

app = typer.Typer()


@app.command()
def dataset(
    out: Annotated[Path, typer.Option(help="The folder to write.")],
    speech: Annotated[list[Path] | None, typer.Argument(help="Audio, streams, captures or folders.")] = None,
    method: Annotated[
        list[str] | None, typer.Option(help="Repeat it, or use commas, to mix methods.")
    ] = None,
    rate: Annotated[list[str] | None, typer.Option(help="0.2 or 20%. Several can be mixed too.")] = None,
    codec: Annotated[
        str | None, typer.Option(help="A mode of AMR, such as amr-wb-12.65. Otherwise the methods decide.")
    ] = None,
    seconds: Annotated[float, typer.Option(help="The length of a clip.")] = 1,
    pairs: Annotated[int | None, typer.Option(help="Keep this many cover/stego pairs.")] = None,
    cover: Annotated[
        list[Path] | None, typer.Option(help="Your own cover files, in place of SPEECH.")
    ] = None,
    stego: Annotated[list[Path] | None, typer.Option(help="Your own stego files, with --cover.")] = None,
    speaker_per_file: Annotated[
        bool, typer.Option("--speaker-per-file", help="Do not count each subfolder as one speaker.")
    ] = False,
    noise: Annotated[list[Path] | None, typer.Option(help="Backgrounds to mix into PCM covers.")] = None,
    key: Key = None,
    key_file: KeyFile = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Make labelled cover and stego clips. Without a key, many keys are drawn from the seed.

    The methods of `embed` give G.729, G.711, AMR or PCM clips. The models of `hide`, and lsb, give varied PCM
    clips for the waveform detector, and take no rate.
    """
    from stegvox.data.build import build_dataset, import_dataset
    from stegvox.data.clips import save_dataset
    from stegvox.hiding.dataset import METHODS, build_pcm_dataset

    inputs = [*(speech or ()), *(cover or ()), *(stego or ()), *(noise or ()), *filter(None, [key_file])]
    check_output_folder(out, force=force, inputs=inputs)
    if cover and stego and not (speech or method or rate or pairs or codec):
        clips = import_dataset(cover, stego, seconds=seconds, speaker_per_file=speaker_per_file)
    elif (
        speech
        and method
        and set(split_list(method)) <= set(METHODS)
        and not (rate or cover or stego or codec)
    ):
        clips = build_pcm_dataset(
            speech,
            methods=split_list(method),
            seconds=seconds,
            pairs=pairs,
            noise=noise or (),
            seed=seed,
            speaker_per_file=speaker_per_file,
        )
    elif speech and method and rate and not (cover or stego or noise):
        clips = build_dataset(
            speech,
            methods=split_list(method),
            rates=[parse_share(share) for share in split_list(rate)],
            seconds=seconds,
            pairs=pairs,
            key=read_key(key, key_file),
            codec=codec,
            seed=seed,
            speaker_per_file=speaker_per_file,
        )
    else:
        raise StegvoxError(
            "give SPEECH with --method and --rate (no rate for a hider), or only --cover and --stego"
        )
    save_dataset(clips, out, force=force)
    stegos = clips.is_stego.sum()
    print(
        f"{out}: {len(clips) - stegos} cover and {stegos} stego clips from {len(set(clips.sources))} speakers"
    )
