"""The streams of a capture, or of a raw codec file, as audio files that a receiver can search."""

from collections.abc import Iterator
from pathlib import Path

import soundfile

from stegvox.core.audio import AudioFile
from stegvox.core.files import PathLike
from stegvox.core.pipes import Spooled
from stegvox.streams.decoding import decode_track, is_playable
from stegvox.streams.reader import choose, read_streams


def decoded_streams(path: PathLike, ssrc: int | None, number: int | None) -> Iterator[tuple[int, AudioFile]]:
    """Each playable stream with its number, as `decode` counts them, or those of this `ssrc` or `number`."""
    passages = (passage for track in read_streams(path) for passage in track.passages)
    for count, track in choose(passages, is_playable, path, "playable", ssrc, number):
        sound, copy = decode_track(track), Spooled(str(track), lambda _: b"")
        with soundfile.SoundFile(Path(copy), "w", sound.rate, 1, "PCM_16", format="RF64") as file:
            for block in sound.blocks:
                file.write(block)
            subtype = "PCM_16" if track.codec == "l16" else track.codec.upper()
            audio = AudioFile(copy, file.frames, sound.rate, 1, subtype)
        yield count, audio
