"""`paper`: the networks of Partarrieu and Pucci, with an open header on the sample lattice."""

from collections.abc import Iterator

from stegvox.core.audio import AudioFile, Samples, mono_blocks
from stegvox.core.keys import Passphrase
from stegvox.hiding import coding
from stegvox.hiding.buffer import BlockBuffer
from stegvox.hiding.designs.analogue import sample_stride
from stegvox.hiding.designs.design import Design, Excerpt, Job, Lock, misfit
from stegvox.hiding.header import Header
from stegvox.hiding.keying import Unkeyed
from stegvox.hiding.model import Hider
from stegvox.hiding.modems import sample_lattice
from stegvox.hiding.output import changed
from stegvox.hiding.transforms import FRAME

_HIGHEST_SHARE = 700 / 16_000  # of the cover's rate: the trained networks carry little above it


class Paper(Design):
    takes_key, least_secret_snr_db = False, 0.5

    def embed(self, job: Job) -> tuple[Header, Iterator[Samples]]:
        cover, keying = job.cover, Unkeyed()
        header = job.header(kept=FRAME, scale=job.secret.level)
        opening = sample_lattice.opening_samples(keying)
        if cover.samples <= opening:
            raise job.too_short()
        samples, stride = max(header.samples_at(cover.rate), opening), sample_stride(job)
        sources = cover.blocks(1, cover.rate), _cover_level(stride), job.secret.blocks(1, cover.rate)

        def changes() -> Iterator[Samples]:
            first = BlockBuffer(mono_blocks(cover.path)).read(0, opening)
            yield sample_lattice.header_change(first, keying, keying.seal(header, job.random_bytes), stride)
            rest = coding.paper_changes(*sources, samples, header, job.hider)
            yield from BlockBuffer(block[:, 0] for block in rest).blocks(opening, samples)

        return header, changed(cover, changes(), lattice_step=2 * stride)

    def find(self, carrier: AudioFile, passphrase: Passphrase | None) -> Lock | None:
        return sample_lattice.find(carrier, Unkeyed())

    def recover(self, carrier: AudioFile, lock: Lock, hider: Hider) -> Excerpt:
        header = lock.sealed.header
        if not isinstance(lock, sample_lattice.SampleLock) or header.stereo:
            raise misfit(carrier)
        stop = min(header.samples_at(carrier.rate), carrier.samples)
        mono = (block[:, None] for block in mono_blocks(carrier.path))
        blocks = coding.paper_secret(mono, _cover_level(lock.stride), stop, header, hider)
        return Excerpt(carrier.rate, 0, stop, 0, blocks)

    def highest_hz(self, job: Job, header: Header) -> float:
        return _HIGHEST_SHARE * job.cover.rate


def _cover_level(stride: float) -> float:
    """The networks divide by it, and the header's stride tells it to the receiver."""
    return float(stride * 10 ** (sample_lattice.CARRIER_SNR_DB / 20) / 3**0.5)
