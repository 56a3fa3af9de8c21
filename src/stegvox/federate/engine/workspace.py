"""FLARE's part of each kit: its certificates and start-up files, and settings that allow nothing."""

import json
import logging
import ssl
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from nvflare.lighter.constants import CtxKey
from nvflare.lighter.impl import cert
from nvflare.lighter.impl.static_file import StaticFileBuilder
from nvflare.lighter.impl.workspace import WorkspaceBuilder
from nvflare.lighter.provision import prepare_project
from nvflare.lighter.provisioner import Provisioner
from nvflare.lighter.utils import generate_cert

from stegvox.core.errors import StegvoxError
from stegvox.core.files import write_bytes
from stegvox.federate.kit import Kit
from stegvox.federate.secure.encoding import MAX_SITES

ORGANISATION = "stegvox"

_LIFE, _CLOCK_SKEW = timedelta(days=360), timedelta(days=2)  # FLARE allows for no slow clock
_RIGHTS = ("submit_job", "manage_job", "byoc", "shell_commands", "operate", "configure_job_log", "view")
_AUTHORIZATION = {
    "format_version": "1.0",
    "permissions": {
        role: dict.fromkeys(_RIGHTS, "none") for role in ("project_admin", "org_admin", "lead", "member")
    },
}
_LIMITS = {"streaming_max_blob_size": 2**26, "max_message_size": 2**22}  # a message, and one of its chunks
# With no components there is no job store, scheduler, launcher or log streamer.
_RESOURCES = {
    "format_version": 2,
    "class_list_enforcement_mode": "enforce",
    "class_allow_list": ["stegvox.federate.engine.executor.Executor"],
    "allow_log_streaming": False,
    "components": [],
}


def write_workspaces(kits: Sequence[Kit]) -> None:
    """Add FLARE's files to a federation's kits. No administrator is made, and the root key is discarded."""
    first = kits[0]
    server = {
        "type": "server",
        "default_host": first.host,
        "fed_learn_port": first.port,
        "admin_port": first.port,
    }
    participants = [
        {"name": kit.party.name, "org": ORGANISATION} | (server if kit.is_coordinator else {"type": "client"})
        for kit in kits
    ]
    project = prepare_project({"api_version": 3, "name": first.federation, "participants": participants})
    now = datetime.now(UTC)
    dates = {"not_valid_before": now - _CLOCK_SKEW, "not_valid_after": now + _LIFE}
    cert.generate_cert = lambda *arguments, **options: generate_cert(*arguments, **options | dates)
    with tempfile.TemporaryDirectory(dir=first.folder.parent) as scratch:
        builders = [WorkspaceBuilder(), StaticFileBuilder(), cert.CertBuilder()]
        built = Provisioner(scratch, builders).provision(project, logger=logging.getLogger("nvflare"))
        if built.get(CtxKey.BUILD_ERROR):
            raise StegvoxError("NVIDIA FLARE could not make the certificates")
        for kit in kits:
            for file in Path(built[CtxKey.CURRENT_PROD_DIR], kit.party.name, "startup").iterdir():
                if file.suffix != ".sh":  # FLARE's own launchers would bypass ours
                    write_bytes(
                        kit.folder / "startup" / file.name, file.read_bytes(), force=False, private=True
                    )
            own: dict[str, Any] = {"servers": [{"max_num_clients": MAX_SITES}]} if kit.is_coordinator else {}
            settings = {
                "authorization": _AUTHORIZATION,
                "resources": _RESOURCES | own,
                "comm_config": _LIMITS,
            }
            for name, content in settings.items():
                text = json.dumps(content, indent=2)
                write_bytes(kit.folder / "local" / f"{name}.json", text.encode(), force=False, private=True)


def tls_context(kit: Kit) -> ssl.SSLContext:
    """Mutual TLS 1.3 that trusts the federation's root alone. FLARE's own also trusts the system's roots."""
    role = "server" if kit.is_coordinator else "client"
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if kit.is_coordinator else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.verify_mode = ssl.CERT_REQUIRED
    startup = kit.folder / "startup"
    try:
        context.load_verify_locations(startup / "rootCA.pem")
        context.load_cert_chain(startup / f"{role}.crt", startup / f"{role}.key")
    except OSError:
        raise StegvoxError(f"{startup}: the certificates are damaged; copy the kit again") from None
    return context
