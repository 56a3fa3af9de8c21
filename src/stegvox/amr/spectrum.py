"""The split codebooks of the spectrum (TS 26.090, 5.2.5; TS 26.190, 5.2.5), in cycles per sample."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stegvox.amr.frames import MODES, TABLES
from stegvox.amr.subframes import NARROW_12_2
from stegvox.core.frames import Fields

Floats = NDArray[np.float32]
_FULL_CIRCLE = 32768


@dataclass(frozen=True, eq=False)
class SpectrumCode:
    """A frame has one vector of frequencies, or at 12.2 kbit/s two side by side.

    Attributes:
        books: by field, what each index adds to the residual. It is zero outside the field's own part.
        prediction: the share of the last frame's last residual that is added.
    """

    columns: list[int]
    books: dict[str, Floats]
    mean: Floats
    prediction: float

    def frequencies(self, fields: Fields) -> Floats:
        """(clips, frames, vectors, order). A frame whose fields are negative has no residual."""
        indices = fields[..., self.columns]
        residuals = sum(book.take(indices[..., at], axis=0) for at, book in enumerate(self.books.values()))
        vectors = np.asarray(residuals * (indices[..., :1] >= 0)).reshape(
            *fields.shape[:2], -1, len(self.mean)
        )
        vectors[:, 1:] += np.float32(self.prediction) * vectors[:, :-1, -1:]
        return np.asarray(vectors + self.mean)


@functools.cache
def spectrum_code(codec: str) -> SpectrumCode:
    books, is_narrow = {}, codec == NARROW_12_2
    if is_narrow:
        for split in range(5):
            rows = np.array(TABLES[f"nb_122_lsf{split}"]).reshape(-1, 2, 2)
            rows = np.stack([rows, -rows], axis=1).reshape(-1, 2, 2) if split == 2 else rows
            books[f"lsf{split}"] = np.pad(rows, ((0, 0), (0, 0), (2 * split, 8 - 2 * split))).reshape(-1, 20)
    else:
        for split, start in enumerate((0, 9, 0, 3, 6, 9, 12)):
            rows = np.array(TABLES[f"wb_isf{split}"])
            books[f"isf{split}"] = np.pad(rows, ((0, 0), (start, 16 - start - rows.shape[1])))
    return SpectrumCode(
        [MODES[codec].schema.field_names.index(name) for name in books],
        {name: (book / _FULL_CIRCLE).astype(np.float32) for name, book in books.items()},
        np.divide(TABLES["nb_122_lsf_mean" if is_narrow else "wb_isf_mean"], _FULL_CIRCLE, dtype=np.float32),
        0.65 if is_narrow else 1 / 3,
    )
