"""`decode` and `codewords`."""

import sys
from typing import Annotated

import typer

from stegvox.cli.options import Force

app = typer.Typer()


def _parse_ssrc(text: str) -> int:
    try:
        return int(text, 10 if text.isdecimal() else 16)
    except ValueError:
        raise typer.BadParameter(f"'{text}' is not an SSRC; they look like 0x044559a1") from None


Input = Annotated[
    str, typer.Argument(metavar="IN", help="A capture, or a file of a codec's frames; - for standard input.")
]
Ssrc = Annotated[
    int | None,
    typer.Option("--ssrc", parser=_parse_ssrc, metavar="SSRC", help="Only the stream with this SSRC."),
]
StreamNumber = Annotated[
    int | None, typer.Option("--stream", min=1, metavar="N", help="Only the Nth stream that fits.")
]


@app.command()
def decode(
    source: Input,
    out: Annotated[str, typer.Argument(metavar="OUT", help="A .wav file, or a folder.")],
    ssrc: Ssrc = None,
    stream: StreamNumber = None,
    force: Force = False,
) -> None:
    """Decode calls to WAV: a file for each stream, in any codec that can be played.

    With several streams, OUT.wav becomes OUT-1-SSRC.wav, OUT-2-SSRC.wav and so on. Prints the files written.
    """
    from stegvox.streams.playback import decode_file

    print(*decode_file(source, out, ssrc=ssrc, number=stream, force=force), sep="\n")


@app.command()
def codewords(
    source: Input,
    fields: Annotated[
        str | None, typer.Option(metavar="L1,L2,L3", help="The fields to print. [default: all]")
    ] = None,
    header: Annotated[bool, typer.Option("--header", help="Start with a line of field names.")] = False,
    ssrc: Ssrc = None,
    stream: StreamNumber = None,
) -> None:
    """Print a tab-separated line for each speech frame."""
    from stegvox.streams.codewords import format_codewords
    from stegvox.streams.reader import read_fields

    frames = read_fields(source, ssrc=ssrc, number=stream)
    names = None if fields is None else fields.replace(",", " ").split()
    sys.stdout.writelines(format_codewords(frames, names, header=header, name=source))
