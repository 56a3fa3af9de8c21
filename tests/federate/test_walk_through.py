"""The commands of docs/federation.md, as the page prints them, with only the address changed."""

import json
import os
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

from stegvox.detect.detector import load_detector
from stegvox.g729.frames import Stream
from stegvox.streams.writer import write_stream
from tests.federate.helpers import STEGVOX, free_port

PAGE = Path(__file__).parents[2] / "docs/federation.md"
SITES = ("north", "south", "east")


def blocks(language):
    section = PAGE.read_text().split("## Three organisations")[1].split("\n## ")[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


def test_three_sites_with_only_clean_captures_get_a_model(prompts, tmp_path, cli):
    (tmp_path / "federation.toml").write_text(
        blocks("toml")[0].replace("fed.example.org:8002", f"localhost:{free_port()}")
    )
    for number, fields in enumerate(prompts.fields[:4800].reshape(12, -1, 15)):
        write_stream(Stream.of_speech(fields), tmp_path / f"{SITES[number % 3]}-calls/{number}.pcap")
    write_stream(Stream.of_speech(prompts.fields[30_000:31_000]), tmp_path / "calls.pcapng")
    options, output = {"cwd": tmp_path, "env": os.environ | {"OMP_NUM_THREADS": "1"}}, {}

    with ExitStack() as services:
        for line in "".join(blocks("sh")).splitlines():
            program, *words = shlex.split(line, comments=True)
            assert program == "stegvox"
            if words[1] in ("serve", "join"):
                for site in SITES[: 1 if words[1] == "serve" else None]:
                    command = [STEGVOX, *(word.replace("north", site) for word in words)]
                    process = services.enter_context(subprocess.Popen(command, **options))
                    services.callback(process.kill)
                continue
            run = next((tmp_path / "north/runs").glob("*"), Path()).name
            output[words[1]] = cli(*(word.replace("RUN", run) for word in words), **options).stdout
            if words[1] == "provision":  # each party is sent its own
                for kit in list((tmp_path / "kits").iterdir()):
                    shutil.move(kit, tmp_path)

    shipped = load_detector("codecnet")
    for path in (tmp_path / "harbour.model", *tmp_path.glob("*/runs/*/model.safetensors")):
        assert load_detector(path).calibration is not None
    measured = load_detector(next(tmp_path.glob("north/runs/*/declined.safetensors"))).calibration.methods
    assert {*measured} >= {
        *shipped.finds
    }  # with so few calls, a site cannot test the model and keeps its own
    assert all(
        re.search(rf"\n  {method} .*% -> .*%", output["status"]) for method in ("clean", *shipped.finds)
    )
    assert "1 clean" in output["calls.pcapng"]
    steps = {json.loads(line)["step"] for line in (tmp_path / "east/sent.jsonl").read_text().splitlines()}
    assert steps == {"census", "update", "centre", "validate", "finish"}
