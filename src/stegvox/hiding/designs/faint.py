"""`faint`: the secret as Opus packets, in the low bits of a lossless file."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from stegvox.core.audio import AudioFile, Samples
from stegvox.core.keys import Passphrase
from stegvox.hiding.buffer import BlockBuffer
from stegvox.hiding.designs.design import Design, Excerpt, Job, Lock, misfit
from stegvox.hiding.header import DamagedCarrierError, Header
from stegvox.hiding.model import Hider
from stegvox.hiding.modems import low_bits

# Bits a sample, held between two bit rates: what a cover gets, and the least that a quiet one is cut down to.
_WANTED, _LEAST = (3.0, 32_000, 128_000), (1.5, 16_000, 32_000)
# How far those bits, as white noise, lie below a cover where they are cut down, and where it is refused.
_QUIET_DB, _TOO_QUIET_DB = 42, 12
_LEAST_PACKET_BYTES, _STEREO_PACKET_BYTES, _MOST_PACKET_BYTES = 20, 150, 400  # 8, 60 and 160 kbit/s
_HEADROOM = 1.5  # Opus overshoots a secret's peaks
_MOST_BYTES_PER_SAMPLE = 2


class Faint(Design):
    least_secret_snr_db = -3.0  # Opus keeps the spectrum of a noise, not its waveform

    def embed(self, job: Job) -> tuple[Header, Iterator[Samples]]:
        from stegvox.hiding import opus

        cover, secret = job.cover, job.secret
        full_scale = 2.0 ** math.ceil(math.log2(max(cover.peak, 1)))
        step = full_scale * 2.0 ** (-15 if job.subtype == "PCM_16" else -23)
        allocation = low_bits.allocate(cover, step, full_scale, _bits_per_sample(job, step))
        packets = opus.packet_count(-(-secret.samples * opus.DECODED_RATE // secret.rate))
        size = min(allocation.capacity // packets, _MOST_PACKET_BYTES)
        if size < _LEAST_PACKET_BYTES:
            raise job.too_short()
        stereo = secret.channels == 2 and size >= _STEREO_PACKET_BYTES
        peak = secret.peak
        if secret.channels > 1 and not stereo:
            peak = max(float(np.abs(block).max()) for block in secret.blocks(1, secret.rate))
        header, rate = (
            job.header(kept=size, scale=_HEADROOM * peak, stereo=stereo),
            opus.coded_rate(secret.rate),
        )
        scaled = (block / np.float32(header.scale) for block in secret.blocks(header.channels, rate))
        padded = BlockBuffer(scaled, row=(header.channels,)).blocks(
            0, packets * rate // opus.PACKETS_PER_SECOND
        )
        payload = BlockBuffer(opus.encode(padded, rate, header.channels, size), dtype=np.uint8)
        return header, low_bits.carrier(allocation, job.passphrase, header, payload, job.random_bytes)

    def find(self, carrier: AudioFile, passphrase: Passphrase | None) -> Lock | None:
        return low_bits.find(carrier, passphrase)

    def recover(self, carrier: AudioFile, lock: Lock, hider: Hider) -> Excerpt:
        from stegvox.hiding import opus

        header = lock.sealed.header
        if not isinstance(lock, low_bits.BitLock) or header.kept < _LEAST_PACKET_BYTES:
            raise misfit(carrier)
        total = header.samples_at(opus.DECODED_RATE)
        room = _MOST_BYTES_PER_SAMPLE * carrier.samples * carrier.channels // header.kept

        def packets(count: int) -> Iterator[bytes | None]:
            return islice(_packets(lock.receive(carrier), header.kept), count)

        whole = np.flatnonzero(np.fromiter(map(bool, packets(min(opus.packet_count(total), room))), bool))
        if not len(whole):
            raise DamagedCarrierError(carrier.path)
        count = int(whole[-1]) + 1
        stop = min(count * opus.PACKET_SAMPLES - opus.DELAY, total)
        decoded = BlockBuffer(opus.decode(packets(count), header.channels), row=(header.channels,))
        blocks = (block * np.float32(header.scale) for block in decoded.blocks(opus.DELAY, opus.DELAY + stop))
        return Excerpt(opus.DECODED_RATE, 0, stop, (count - len(whole)) * opus.PACKET_SAMPLES, blocks)

    def highest_hz(self, job: Job, header: Header) -> float:
        return 20_000


def _bits_per_sample(job: Job, step: float) -> float:
    """It depends on the cover alone, so the noise tells nothing of the secret."""
    samples_per_second = job.cover.rate * job.cover.channels
    wanted, least = (
        min(max(bits, low / samples_per_second), high / samples_per_second)
        for bits, low, high in (_WANTED, _LEAST)
    )

    def allowed(below_db: float) -> float:
        return math.log2(job.cover.level / step * 10 ** (-below_db / 20) * math.sqrt(12))

    if allowed(_TOO_QUIET_DB) < max(least, 1):
        raise job.too_quiet()
    return min(max(allowed(_QUIET_DB), least), wanted)


def _packets(records: Iterable[tuple[int, bytes]], size: int) -> Iterator[bytes | None]:
    """The payload cut into packets, with None for each that is not whole."""
    given, start, held = 0, 0, b""
    for place, content in records:
        if place != start + len(held):
            start, held = place, b""
        held += content
        while (at := given * size - start) + size <= len(held):
            yield held[at : at + size] if at >= 0 else None
            given += 1
        used = min(max(at, 0), len(held))
        start, held = start + used, held[used:]
