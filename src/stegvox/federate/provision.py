"""The authority: turn a short TOML file into one kit per party."""

import re
import tomllib
from dataclasses import dataclass, fields
from pathlib import Path

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, atomic_folder, check_output_folder
from stegvox.federate.kit import Kit
from stegvox.federate.roster import COORDINATOR, deal, form_groups
from stegvox.federate.secure.scheme import SCHEMES, check_site_count

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")
_LABEL = r"[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_ADDRESS = re.compile(rf"((?:{_LABEL}\.){{0,9}}{_LABEL}):([0-9]{{1,5}})")
_MAX_FILE_BYTES = 2**16


@dataclass(frozen=True)
class Federation:
    """The settings of a federation file."""

    name: str
    coordinator: str
    sites: list[str]
    scheme: str = "masks"
    modulus_bits: int = 3072
    groups: int | list[list[str]] = 1

    def __post_init__(self) -> None:
        if not isinstance(self.sites, list):
            raise StegvoxError('sites must be a list of names, such as ["north", "south", "east"]')
        check_site_count(len(self.sites))
        for name in (self.name, *self.sites):
            if not (isinstance(name, str) and _NAME.fullmatch(name)):
                raise StegvoxError(
                    f"the name {name!r} is not 1 to 40 letters, digits, hyphens or underscores"
                )
        taken = {COORDINATOR, "server"}  # the engine's name for it
        for site in self.sites:
            if site.lower() in taken:
                raise StegvoxError(f"the name {site!r} is already taken; give each site its own")
            taken.add(site.lower())
        form_groups(self.sites, self.groups)
        address = _ADDRESS.fullmatch(str(self.coordinator))
        if not (address and 0 < int(address[2]) < 2**16):
            raise StegvoxError('coordinator must be a host name or IPv4 address and a port: "host:8002"')
        if self.scheme not in SCHEMES:
            raise StegvoxError(f"scheme must be one of {', '.join(SCHEMES)}")


def read_federation(path: PathLike) -> Federation:
    try:
        with Path(path).open("rb") as file:
            content = file.read(_MAX_FILE_BYTES + 1)
        if len(content) > _MAX_FILE_BYTES:
            raise StegvoxError("is too long to be a federation file")
        settings = {key.lower(): value for key, value in tomllib.loads(content.decode("utf-8-sig")).items()}
        known = [field.name for field in fields(Federation)]
        if unknown := [key for key in settings if key not in known]:
            raise StegvoxError(f"there is no setting {unknown[0]!r}; the settings are {', '.join(known)}")
        if missing := [key for key in ("name", "coordinator", "sites") if key not in settings]:
            raise StegvoxError(f"the setting {missing[0]!r} is missing")
        if settings.get("modulus_bits", 3072) not in (2048, 3072, 4096):
            raise StegvoxError("modulus_bits must be 2048, 3072 or 4096")
        settings["scheme"] = str(settings.get("scheme", "masks")).lower()
        return Federation(**settings)
    except UnicodeDecodeError:
        raise StegvoxError(f"{path}: is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise StegvoxError(f"{path}: is not valid TOML: {error}") from None
    except StegvoxError as error:
        raise StegvoxError(f"{path}: {error}") from None


def provision(federation: PathLike | Federation, out: PathLike, *, force: bool = False) -> dict[str, Path]:
    """Write a kit for each party under `out`, and return their folders by name. Nothing else is kept."""
    if not isinstance(federation, Federation):
        file, federation = federation, read_federation(federation)
        for name in (COORDINATOR, *federation.sites):  # `out` itself may well hold the file
            check_output_folder(Path(out, name), force=True, inputs=file)
    out = check_output_folder(out, force=force)
    folders = {name: out / name for name in (COORDINATOR, *federation.sites)}
    for folder in folders.values():
        if folder.exists() and (not (folder / "kit.json").is_file() or (folder / "runs").exists()):
            raise StegvoxError(f"{folder}: is not an unused kit, so it is not replaced; name another --out")
    from stegvox.federate.engine.workspace import write_workspaces

    host, _, port = federation.coordinator.partition(":")
    parties = deal(
        federation.sites,
        federation.scheme,
        groups=federation.groups,
        modulus_bits=int(federation.modulus_bits),
    )
    with atomic_folder(out, force=force) as partial:
        kits = [Kit(partial / party.name, federation.name, host, int(port), party) for party in parties]
        for kit in kits:
            kit.folder.mkdir(mode=0o700)
            kit.save()
        write_workspaces(kits)
    return folders
