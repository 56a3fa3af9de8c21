"""A federation across network namespaces, with delay, loss, a slow link and a connection that goes dead.

python -m benchmarks.federation_network

It needs root, iproute2, nftables, vde-switch and vde-wirefilter. Its hosts are namespaces that it makes,
joined by a bridge that leads nowhere else.
"""

import os
import re
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import torch

from stegvox.detect.detector import load_detector
from stegvox.federate.simulation import simulate
from tests.federate.helpers import FRAMES, Deployment, same_weights, unequal_shares, until

ROUNDS, PORT, LIMIT_S = 2, 8002, 1800
# wirefilter's options for each site's link, in each direction: delay in ms, loss in percent, bytes a second.
LINKS = {"site-1": "-d 50+10 -l 2 -b 32000", "site-2": "-d 100+20 -l 1", "site-3": "-d 20+5 -l 3"}
ADDRESSES = {name: f"10.77.0.{number}" for number, name in enumerate(["coordinator", *LINKS], 1)}
STUCK = "site-3"


def inside(host):
    return ["ip", "netns", "exec", f"stegvox-{os.getpid()}-{host}"]


def shell(host, commands):
    return subprocess.run(
        [*inside(host), "sh", "-ec", commands], check=True, capture_output=True, text=True
    ).stdout


def build_network(stack, folder):
    for host in ("hub", *ADDRESSES):
        subprocess.run(["ip", "netns", "add", inside(host)[-1]], check=True)
        stack.callback(subprocess.run, ["ip", "netns", "delete", inside(host)[-1]])
    shell("hub", "ip link add hub type bridge; ip link set hub up")
    for number, (host, address) in enumerate(ADDRESSES.items()):
        shell("hub", f"ip link add v{number} up type veth peer name eth0 netns {inside(host)[-1]}")
        shell(
            host,
            f"ip addr add {address}/24 dev eth0; ip link set eth0 up gso_max_size 1500; ip link set lo up",
        )
        if host not in LINKS:
            shell("hub", f"ip link set v{number} master hub")
            continue
        near, far, bridge, socket = f"a{number}", f"b{number}", f"br{number}", folder / f"switch{number}"
        shell(
            "hub",
            f"ip link add {bridge} up type bridge; ip link set v{number} master {bridge}; "
            f"ip tuntap add {near} mode tap; ip link set {near} up master {bridge}; "
            f"ip tuntap add {far} mode tap; ip link set {far} up master hub",
        )
        for command in (
            f"vde_switch --hub --tap {near} --sock {socket}",
            f"wirefilter -v {socket}:tap://{far} {LINKS[host]}",
        ):
            quiet = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
            process = stack.enter_context(subprocess.Popen([*inside("hub"), *command.split()], **quiet))
            stack.callback(process.kill)
            until((socket / "ctl").exists)


def kill_connection(host):
    """Drop all of its present connection's packets, so that both ends see it open and silent."""
    port = re.search(rf"{ADDRESSES[host]}:(\d+)", shell(host, "ss -tn state established"))[1]
    shell(host, "nft add table inet faults")
    for hook, side in (("input", "dport"), ("output", "sport")):
        shell(host, f"nft 'add chain inet faults {hook} {{ type filter hook {hook} priority 0; }}'")
        shell(host, f"nft add rule inet faults {hook} tcp {side} {port} drop")


def main():
    torch.set_num_threads(1)
    shares = unequal_shares(len(LINKS))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        build_network(stack, folder)
        federation = stack.enter_context(Deployment(folder, shares, port=PORT, host=ADDRESSES["coordinator"]))
        federation.spawn("coordinator", "serve", federation.coordinator, prefix=inside("coordinator"))
        for site in LINKS:
            federation.spawn(
                site, "join", federation.kits[site], "--data", folder / site, prefix=inside(site)
            )
        until(lambda: len(federation.status()["connected"]) == len(LINKS))
        began = time.monotonic()
        options = "--model", "fcem", "--seconds", FRAMES / 100, "--rounds", ROUNDS
        federation.spawn("run", "run", federation.coordinator, *options)
        until(lambda: federation.status()["round"])
        kill_connection(STUCK)
        status, seconds = federation.processes["run"].wait(LIMIT_S), time.monotonic() - began
        for name in ("run", "site-1", STUCK):
            print(f"{name}:\n{federation.log(name)}")
        assert status == 0
        model, expected = (
            load_detector(federation.status()["model"]),
            simulate(shares, model="fcem", rounds=ROUNDS),
        )
    size = sum(weight.nbytes for weight in model.weights.values())
    print(f"{ROUNDS} rounds of a model of {size / 1e6:.1f} MB took {seconds:.0f} s")
    print(f"The weights are those of `simulate`: {same_weights(model, expected)}")


if __name__ == "__main__":
    main()
