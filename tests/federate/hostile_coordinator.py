"""A coordinator that sends a site FLARE's own commands, and prints what came of each as JSON.

Usage: hostile_coordinator.py KIT SITE SECRET_FILE DECOY_PORT
"""

import io
import json
import sys
import time
import zipfile

from nvflare.fuel.f3.cellnet.defs import CellChannel, MessageHeaderKey, ReturnCode
from nvflare.fuel.f3.cellnet.utils import make_reply
from nvflare.fuel.f3.message import Message
from nvflare.fuel.utils.fobs.datum import Datum
from nvflare.private import admin_defs
from nvflare.private.defs import RequestHeader, SysCommandTopic, TrainingTopic

from stegvox.federate.engine.controller import listening
from stegvox.federate.engine.lockdown import ASK, CHANNEL
from stegvox.federate.kit import load_kit

kit, site, secret_file, decoy_port = sys.argv[1:]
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

with listening(load_kit(kit)) as controller:
    controller.post(b"hello")
    while site not in controller.answers(more_than=0, timeout_s=1):
        pass
    outcomes = {}
    for name, (channel, topic, payload) in COMMANDS.items():
        reply = controller.cell.core_cell.send_request(
            channel, topic, site, Message(payload=payload), timeout=60
        )
        outcomes[name] = reply.get_header(MessageHeaderKey.ERROR)

    # The site's own questions are answered with a file, an object, and an address to connect to.
    replies = [
        make_reply(ReturnCode.OK, body={"file": Datum.file_datum(secret_file)}),
        make_reply(ReturnCode.OK, body=admin_defs.Message("an object", "")),
    ]
    controller.cell.register_request_cb(
        channel=CHANNEL, topic=ASK, cb=lambda request: replies.pop() if replies else controller._ask(request)
    )
    while replies:
        time.sleep(0.1)
    headers = {MessageHeaderKey.CONN_URL: decoy, MessageHeaderKey.ORIGIN: "elsewhere"}
    controller.cell.core_cell.add_outgoing_request_filter(
        "sm__STREAM", "*", lambda sent: sent.add_headers(headers)
    )
    controller.cell.core_cell.fire_and_forget("sm__STREAM", "sm__ACK", site, Message())
    headers.clear()

    controller.post(b"hello again")
    while site not in (answers := controller.answers(more_than=0, timeout_s=1)):
        pass
    print(json.dumps({"commands": outcomes, "afterwards": answers[site].decode()}))
