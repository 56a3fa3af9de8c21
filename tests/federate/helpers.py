"""Tiny data sets, and a federation of real processes on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from stegvox.data.clips import Clips, join, save_dataset
from stegvox.federate.control import status
from stegvox.federate.provision import Federation, provision

FRAMES = 10
PATIENCE_S = 300  # generous, for a loaded machine
STEGVOX = Path(sys.executable).with_name("stegvox")


def tiny_clips(seed, speakers=6, each=9):
    """Clips that a network can learn in a few steps: stego ones use the upper half of L1."""
    random, parts = np.random.default_rng(seed), []
    for speaker in range(speakers):
        for method, lowest in (("cover", 0), ("cnv", 64)):
            inputs = np.zeros((each, FRAMES, 15), np.int16)
            inputs[..., 1] = random.integers(lowest, 128, (each, FRAMES))
            inputs[..., 2:4] = random.integers(0, 32, (each, FRAMES, 2))
            parts.append(Clips.alike(inputs, source=f"{seed}-{speaker}", method=method, rate=lowest / 64))
    return join(parts)


def unequal_shares(sites):
    return [tiny_clips(site, each=9 + 4 * site) for site in range(sites)]


def same_weights(first, second):
    return first.weights.keys() == second.weights.keys() and all(
        np.array_equal(weight, second.weights[name]) for name, weight in first.weights.items()
    )


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Deployment:
    """Provisions a federation for `shares`, and starts its parties with the installed command."""

    def __init__(self, folder, shares, scheme="masks", port=None, names=None, groups=1, host="127.0.0.1"):
        self.folder, self.port = folder, port or free_port()
        self.sites = names or [f"site-{number + 1}" for number in range(len(shares))]
        federation = Federation("test", f"{host}:{self.port}", self.sites, scheme, 256, groups)
        self.kits = provision(federation, folder / "kits")
        self.coordinator = self.kits["coordinator"]
        for site, share in zip(self.sites, shares, strict=True):
            save_dataset(share, folder / site)
        self.processes = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name in list(self.processes):
            self.kill(name)

    def start(self, *names):
        for name in names or self.kits:
            if name == "coordinator":
                self.spawn(name, "serve", self.coordinator)
            else:
                self.spawn(name, "join", self.kits[name], "--data", self.folder / name)

    def spawn(self, name, *arguments, prefix=()):
        with (self.folder / f"{name}.log").open("a") as log:
            self.processes[name] = subprocess.Popen(
                [*prefix, STEGVOX, "federate", *map(str, arguments)],
                stdout=log,
                stderr=log,
                env=os.environ | {"OMP_NUM_THREADS": "1"},
            )

    def kill(self, name):
        self.processes[name].kill()
        self.processes.pop(name).wait()

    def exit_status(self, name):
        return self.processes[name].wait(PATIENCE_S)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def status(self):
        return status(self.coordinator)

    def sent(self, site):
        return [json.loads(line) for line in (self.kits[site] / "sent.jsonl").read_text().splitlines()]
