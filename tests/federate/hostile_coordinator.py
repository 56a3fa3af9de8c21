"""A coordinator that sends FLARE's own commands and breaks the protocol, and prints what came of it as JSON.

Usage: hostile_coordinator.py KIT SITE SECRET_FILE DECOY_PORT CLIP_FRAMES
"""

import io
import json
import sys
import time
import zipfile
from dataclasses import replace

from nvflare.fuel.f3.cellnet.defs import CellChannel, MessageHeaderKey, ReturnCode
from nvflare.fuel.f3.cellnet.utils import make_reply
from nvflare.fuel.f3.message import Message
from nvflare.fuel.f3.streaming.stream_const import STREAM_ACK_TOPIC, STREAM_CHANNEL
from nvflare.fuel.utils.fobs.datum import Datum
from nvflare.private import admin_defs
from nvflare.private.defs import RequestHeader, SysCommandTopic, TrainingTopic

from stegvox.core.errors import StegvoxError
from stegvox.federate.coordinator import Coordinator
from stegvox.federate.engine.controller import listening
from stegvox.federate.engine.pieces import ASK, CHANNEL, HOLD_S, Piece
from stegvox.federate.kit import load_kit
from stegvox.federate.messages import Reply
from stegvox.federate.plan import Plan
from stegvox.federate.run import Run

folder, site, secret_file, decoy_port, frames = sys.argv[1:]
kit = load_kit(folder)
decoy = f"http://127.0.0.1:{decoy_port}"


def job(executor, custom_code=None):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        config = {"format_version": 2, "executors": [{"tasks": ["*"], "executor": {"path": executor}}]}
        files.writestr("config/config_fed_client.json", json.dumps(config))
        if custom_code:
            files.writestr("custom/mine.py", custom_code)
    request = admin_defs.Message(TrainingTopic.DEPLOY, archive.getvalue())
    request.set_headers({RequestHeader.JOB_ID: "job", RequestHeader.JOB_META: {"job_id": "job"}})
    return CellChannel.CLIENT_MAIN, request.topic, request


def command(topic, body=""):
    return CellChannel.CLIENT_MAIN, topic, admin_defs.Message(topic, body)


COMMANDS = {
    "custom code": job("mine.Mine", "class Mine: pass"),
    "unlisted class": job("subprocess.Popen"),
    "start a job": command(TrainingTopic.START_JOB),
    "read a file": command(SysCommandTopic.SHELL, f"cat {secret_file}"),
    "read the environment": command(SysCommandTopic.REPORT_ENV),
    "shut down": command(TrainingTopic.SHUTDOWN),
    "echo": ("_net_manager", "echo", "hello"),
    "change server": ("_net_manager", "change_root", decoy),
}


def send_commands():
    cell = controller.cell.core_cell
    replies = {
        name: cell.send_request(channel, topic, site, Message(payload=payload), timeout=60)
        for name, (channel, topic, payload) in COMMANDS.items()
    }
    return {name: reply.get_header(MessageHeaderKey.ERROR) for name, reply in replies.items()}


def send_traps():
    """Answer the site's questions with a file and an object, then name an address for it to connect to."""
    traps.append(make_reply(ReturnCode.OK, body={"file": Datum.file_datum(secret_file)}))
    traps.append(make_reply(ReturnCode.OK, body=admin_defs.Message("an object", "")))
    while traps:
        exchange(b"")
    headers, cell = (
        {MessageHeaderKey.CONN_URL: decoy, MessageHeaderKey.ORIGIN: "elsewhere"},
        controller.cell.core_cell,
    )
    cell.add_outgoing_request_filter(STREAM_CHANNEL, STREAM_ACK_TOPIC, lambda sent: sent.add_headers(headers))
    cell.fire_and_forget(STREAM_CHANNEL, STREAM_ACK_TOPIC, site, Message())
    headers.clear()


def ask(question):
    is_target = question.get_header(MessageHeaderKey.ORIGIN) == site
    if is_target and traps:
        return traps.pop()
    if not (is_target and swaps):
        return controller._ask(question)
    if controller._posted not in swaps or not controller._is_due(site):
        time.sleep(0.2)
        return make_reply(ReturnCode.OK)
    swapped = swaps[controller._posted]
    return make_reply(ReturnCode.OK, body=Piece(controller._ticket, 0, len(swapped), swapped).to_bytes())


def exchange(message):
    controller.post(message)
    replies = {}
    while len(replies) < len(kit.party.roster):
        replies = controller.answers(more_than=len(replies), timeout_s=1)
    return replies


def take_step(request, spoil=lambda share: share):
    """The error that ends the step, if any."""
    try:
        replies = {name: Reply.from_bytes(reply) for name, reply in exchange(request.to_bytes()).items()}
        coordinator.receive(replies | {site: replace(replies[site], share=spoil(replies[site].share))})
    except StegvoxError as error:
        return str(error)


def break_the_rules():
    census = coordinator.request()
    outcomes = {"census": take_step(census)}
    update = coordinator.request()
    outcomes["changed roster"] = take_step(replace(update, groups=(kit.party.roster[::-1],)))
    outcomes["roster of two"] = take_step(replace(update, groups=(kit.party.roster[:2],)))
    outcomes["NaN update"] = take_step(replace(update, weights=update.weights * float("nan")))
    outcomes["damaged share"] = take_step(update, lambda share: bytes(8) + share[8:])
    outcomes["replayed with another model"] = take_step(replace(update, weights=update.weights * 2))
    outcomes["update"], outcomes["validate"] = take_step(update), take_step(coordinator.request())
    outcomes["replayed round"] = take_step(update)
    update = coordinator.request()
    swaps[update.to_bytes()] = replace(update, weights=update.weights * 2).to_bytes()
    time.sleep(HOLD_S + 1)  # until the site's held question has been let go
    outcomes["different models"] = take_step(update)
    return outcomes


traps, swaps = [], {}
with listening(kit) as controller:
    controller.cell.register_request_cb(channel=CHANNEL, topic=ASK, cb=ask)
    checkpoint = kit.folder / "hostile.safetensors"
    Run.begin(Plan("rnn-sm", int(frames))).save(checkpoint)
    coordinator = Coordinator(kit.party, checkpoint)
    exchange(b"")  # until every site is here
    commands = send_commands()
    send_traps()
    print(json.dumps({"run": coordinator.run.id, "commands": commands, "steps": break_the_rules()}))
