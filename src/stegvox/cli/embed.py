"""`encode`, `embed` and `extract`."""

from pathlib import Path
from typing import Annotated

import typer

from stegvox.cli.keys import Key, KeyFile, require_key
from stegvox.cli.options import Force, parse_share
from stegvox.cli.streams import Ssrc, StreamNumber
from stegvox.core.files import check_output, write_bytes

app = typer.Typer()


@app.command()
def encode(
    audio: Annotated[Path, typer.Argument(help="Audio at any rate, with any channels.")],
    out: Annotated[Path, typer.Argument(help="A .g729, .amr, .awb or .3gp file, or a capture (.pcap).")],
    codec: Annotated[
        str | None, typer.Option(help="g729, or a mode such as amr-12.2 or amr-wb-23.85. Otherwise by OUT.")
    ] = None,
    force: Force = False,
) -> None:
    """Encode audio as G.729A or AMR."""
    from stegvox.embedding.amr.medium import USUAL_MODES
    from stegvox.embedding.messaging import encode, encode_amr
    from stegvox.streams.writer import write_stream

    check_output(out, force=force, inputs=[audio])
    codec = (codec or USUAL_MODES.get(out.suffix.lower(), "g729")).lower()
    write_stream(encode(audio) if codec == "g729" else encode_amr(audio, codec), out, force=force)


@app.command()
def embed(
    cover: Annotated[str, typer.Argument(help="An audio file, a G.729, G.711 or AMR file, or a capture.")],
    out: Annotated[Path, typer.Argument(help="Its extension picks the format.")],
    method: Annotated[
        str | None,
        typer.Option(
            help="Such as cnv, g711-lsb, pulse-xor, matching, overwrite:GB1 or cnv+pms. An audio file gets "
            "the one that shows least."
        ),
    ] = None,
    rate: Annotated[
        float | None,
        typer.Option(parser=parse_share, metavar="SHARE", help="0.2 or 20%. Otherwise the lowest that fits."),
    ] = None,
    key: Key = None,
    key_file: KeyFile = None,
    message: Annotated[Path | None, typer.Option(help="The file to hide. Otherwise random bits.")] = None,
    error_correction: Annotated[
        bool | None, typer.Option(help="Lets the message survive lost packets. On for a capture.")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Makes the random bits repeatable.")] = None,
    ssrc: Ssrc = None,
    stream: StreamNumber = None,
    force: Force = False,
) -> None:
    """Hide a file, or random bits, in a call or a recording."""
    from stegvox.embedding.message import read_message
    from stegvox.embedding.messaging import embed_file

    check_output(out, force=force, inputs=[path for path in (cover, message, key_file) if path])
    embed_file(
        cover,
        out,
        method=method,
        rate=rate,
        message=None if message is None else read_message(message),
        key=require_key(key, key_file, confirm=True),
        error_correction=error_correction,
        seed=seed,
        ssrc=ssrc,
        number=stream,
        force=force,
    )


@app.command()
def extract(
    stego: Annotated[str, typer.Argument(help="What `embed` wrote, in any form; - for standard input.")],
    out: Annotated[Path, typer.Argument(help="The file to write the message to.")],
    method: Annotated[str | None, typer.Option(help="Try only this one.")] = None,
    rate: Annotated[
        float | None, typer.Option(parser=parse_share, metavar="SHARE", help="Try only this one.")
    ] = None,
    key: Key = None,
    key_file: KeyFile = None,
    ssrc: Ssrc = None,
    stream: StreamNumber = None,
    force: Force = False,
) -> None:
    """Recover a message. Exits with 1 if there is none under this key."""
    from stegvox.embedding.messaging import extract

    check_output(out, force=force, inputs=[path for path in (stego, key_file) if path])
    message = extract(
        stego, method=method, rate=rate, key=require_key(key, key_file), ssrc=ssrc, number=stream
    )
    write_bytes(out, message, force=force, private=True)
