"""`encode`, `embed` and `extract`."""

from pathlib import Path
from typing import Annotated

import typer

from stegvox.cli.options import Force, Key, KeyFile, parse_share, read_key
from stegvox.cli.streams import Input, Ssrc, StreamNumber
from stegvox.core.errors import StegvoxError
from stegvox.core.files import check_output, write_bytes

app = typer.Typer()

StreamOut = Annotated[Path, typer.Argument(help="Raw frames, or an RTP capture if it ends in .pcap.")]
Method = Annotated[str, typer.Option(help="cnv, cnv-substitute, pms or pulse-lsb.")]
Rate = Annotated[float, typer.Option(parser=parse_share, metavar="SHARE", help="Of the frames: 0.2 or 20%.")]


def _required_key(key: str | None, key_file: Path | None) -> str | bytes:
    if (found := read_key(key, key_file)) is None:
        raise StegvoxError("a key is needed: pass --key or --key-file, or set STEGVOX_KEY")
    return found


@app.command()
def encode(
    audio: Annotated[Path, typer.Argument(help="Audio at any rate, with any channels.")],
    out: StreamOut,
    force: Force = False,
) -> None:
    """Encode audio as G.729A."""
    from stegvox.embedding.messaging import encode
    from stegvox.streams.writer import write_stream

    check_output(out, force=force)
    write_stream(encode(audio), out, force=force)


@app.command()
def embed(
    cover: Annotated[str, typer.Argument(help="An audio file, or a G.729 stream in any form.")],
    out: StreamOut,
    method: Method,
    rate: Rate,
    key: Key = None,
    key_file: KeyFile = None,
    message: Annotated[Path | None, typer.Option(help="The file to hide. [default: random bits]")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Makes the random bits repeatable.")] = None,
    ssrc: Ssrc = None,
    stream: StreamNumber = None,
    force: Force = False,
) -> None:
    """Hide a message, or random bits, in a G.729 stream."""
    from stegvox.embedding.message import read_message
    from stegvox.embedding.messaging import embed
    from stegvox.streams.writer import write_stream

    check_output(out, force=force)
    stego = embed(
        cover,
        method=method,
        rate=rate,
        key=_required_key(key, key_file),
        message=None if message is None else read_message(message),
        seed=seed,
        ssrc=ssrc,
        number=stream,
    )
    write_stream(stego, out, force=force)


@app.command()
def extract(
    stego: Input,
    out: Annotated[Path, typer.Argument(help="The file to write the message to.")],
    method: Method,
    rate: Rate,
    key: Key = None,
    key_file: KeyFile = None,
    ssrc: Ssrc = None,
    stream: StreamNumber = None,
    force: Force = False,
) -> None:
    """Recover a message. Exits with 1 if there is none under this method, rate and key."""
    from stegvox.embedding.messaging import extract

    check_output(out, force=force)
    message = extract(
        stego, method=method, rate=rate, key=_required_key(key, key_file), ssrc=ssrc, number=stream
    )
    write_bytes(out, message, force=force, private=True)
