"""A kit: the folder that holds one party's secrets and settings, and everything that the party records."""

import fcntl
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, write_bytes
from stegvox.core.progress import log
from stegvox.federate.roster import COORDINATOR, Party, check_groups
from stegvox.federate.secure.scheme import check_site_count

VERSION = 2
_WARNING = timedelta(days=30)  # before the certificates expire


@dataclass(frozen=True)
class Kit:
    folder: Path
    federation: str
    host: str
    port: int
    party: Party

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def is_coordinator(self) -> bool:
        return self.party.name == COORDINATOR

    @property
    def runs(self) -> Path:
        return self.folder / "runs"

    def dates(self) -> tuple[datetime, datetime]:
        """From when to when its certificate is valid."""
        from cryptography import x509

        path = self.folder / "startup" / ("server.crt" if self.is_coordinator else "client.crt")
        try:
            certificate = x509.load_pem_x509_certificate(path.read_bytes())
        except (OSError, ValueError):
            raise StegvoxError(f"{path.parent}: the certificates are damaged; copy the kit again") from None
        return certificate.not_valid_before_utc, certificate.not_valid_after_utc

    def check_dates(self) -> None:
        """Refuse a kit that no other party would accept now, and warn of one that soon expires."""
        (first, last), now = self.dates(), datetime.now(UTC)
        clock = f"this machine's clock says {now:%Y-%m-%d %H:%M} UTC"
        if now < first:
            raise StegvoxError(
                f"{self.folder}: the kit is valid from {first:%Y-%m-%d %H:%M}, and {clock}; set the clock"
            )
        if now > last:
            raise StegvoxError(
                f"{self.folder}: the kit expired on {last:%Y-%m-%d}, and {clock}; "
                "if that is right, ask the authority for new kits"
            )
        if last - now < _WARNING:
            log.warning("The kits expire on %s; ask the authority for new ones.", f"{last:%Y-%m-%d}")

    def save(self) -> None:
        keys = self.party.to_json()
        settings = {"version": VERSION, "federation": self.federation, "host": self.host, "port": self.port}
        settings |= {name: keys.pop(name) for name in ("roster", "groups")}
        for name, content in (("kit.json", settings), ("keys.json", keys)):
            write_bytes(self.folder / name, json.dumps(content, indent=2).encode(), force=False, private=True)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Hold the kit: two processes with one key could encrypt two vectors under one tag."""
        with (self.folder / "lock").open("a") as lock:
            for _ in range(10):  # `is_running` holds the lock for an instant
                if _try_lock(lock.fileno(), fcntl.LOCK_EX):
                    break
                time.sleep(0.02)
            else:
                raise StegvoxError(f"{self.folder}: another process is using this kit; stop it first")
            yield

    def is_running(self) -> bool:
        with (self.folder / "lock").open("a") as lock:
            return not _try_lock(lock.fileno(), fcntl.LOCK_SH)


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def load_kit(path: PathLike, *, coordinator: bool | None = None) -> Kit:
    """Read a kit, and check that it is the coordinator's, or a site's, if `coordinator` says which."""
    folder = Path(path).absolute()
    if not (folder / "kit.json").is_file():
        raise StegvoxError(f"{path}: is not a kit; name one party's folder from `stegvox federate provision`")
    try:
        settings = json.loads((folder / "kit.json").read_bytes())
        if settings["version"] > VERSION:
            raise StegvoxError(f"{path}: the kit was made by a newer stegvox; upgrade stegvox")
        party = Party.from_json(settings | json.loads((folder / "keys.json").read_bytes()))
        kit = Kit(folder, settings["federation"], settings["host"], settings["port"], party)
    except (ValueError, KeyError, TypeError):
        raise StegvoxError(f"{path}: the kit is damaged; copy it again from the authority") from None
    check_site_count(len(party.roster))
    if len(party.roster) != party.key.sites:
        raise StegvoxError(f"{path}: the roster was changed; for another roster, provision a new federation")
    try:
        check_groups(party.roster, party.groups)
    except StegvoxError as error:
        raise StegvoxError(f"{path}: the groups were changed: {error}") from None
    if coordinator not in (None, kit.is_coordinator):
        wanted = "the coordinator's" if coordinator else "a site's"
        raise StegvoxError(f"{path}: is the kit of {party.name}; this command needs {wanted} kit")
    if folder.stat().st_mode & 0o077:  # copying a kit often loses its permissions
        folder.chmod(0o700)
    return kit
