"""Where each captured packet went: into a stream, to a known protocol without media, or to neither."""

from collections import Counter
from dataclasses import dataclass, field

_KINDS_SHOWN, _STREAMS_SHOWN, _STREAMS_KEPT = 6, 3, 1000
CUT_SHORT = "cut short by the capture's snap length"


@dataclass
class Census:
    """Once a capture has ended, `packets` is `in_streams` plus all that are `explained` or `unread`.

    Attributes:
        file: the capture, or the first of its rotating files.
        files: all that its packets came from.
        sha256: of its bytes, if they came through a pipe and so cannot be read again.
        unseen: the first streams that SDP announced and that never came, of `unseen_count`.
        notes: what else was wrong with the capture.
    """

    file: str
    files: list[str] = field(default_factory=list)
    sha256: str | None = None
    packets: int = 0
    in_streams: int = 0
    explained: Counter[str] = field(default_factory=Counter)
    unread: Counter[str] = field(default_factory=Counter)
    unseen: list[str] = field(default_factory=list)
    unseen_count: int = 0
    notes: Counter[str] = field(default_factory=Counter)

    def miss(self, stream: str) -> None:
        self.unseen_count += 1
        if len(self.unseen) < _STREAMS_KEPT:
            self.unseen.append(stream)

    def remarks(self) -> list[str]:
        """What a reader of the results must also know, a sentence each."""
        remarks = [note.format(count) for note, count in self.notes.items()]
        if total := self.unread.total():
            kinds = [f"{count} {kind}" for kind, count in (+self.unread).most_common()]
            remarks.append(f"{total} of {self.packets} packets were not read: {_first(kinds, _KINDS_SHOWN)}")
        if self.unseen:
            listed = _first(self.unseen, _STREAMS_SHOWN, self.unseen_count)
            remarks.append(f"announced by SDP but never seen: {listed}")
        return remarks


def _first(items: list[str], shown: int, count: int = 0) -> str:
    more = max(count, len(items)) - shown
    return ", ".join(items[:shown]) + (f" and {more} more" if more > 0 else "")
