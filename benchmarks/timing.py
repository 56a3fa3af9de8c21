"""Timing a function, or a whole command."""

import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

STEGVOX = Path(sys.executable).with_name("stegvox")
# The measured command's parent is this small program: a child's peak memory starts from its parent's.
_PARENT = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.run(sys.argv[1:], stderr=subprocess.DEVNULL).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, file=sys.stderr)
sys.exit(status not in (0, 1))  # 1 is scan's "flagged"
"""


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float = 0
    output: bytes = b""

    def __str__(self):
        memory = f", {self.megabytes:.0f} MB" if self.megabytes else ""
        return f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} s of CPU{memory})"

    def beside(self, peer):
        by_cpu = peer.cpu_seconds / self.cpu_seconds
        return f"stegvox is {peer.seconds / self.seconds:.1f}x as fast ({by_cpu:.1f}x by CPU time)"


def measure(*command):
    """Run a command, start-up included."""
    result = subprocess.run([sys.executable, "-c", _PARENT, *command], capture_output=True, check=True)
    return Run(*map(float, result.stderr.split()), result.stdout)


def cpu_seconds(function, *arguments, **options):
    start = time.process_time()
    function(*arguments, **options)
    return time.process_time() - start
