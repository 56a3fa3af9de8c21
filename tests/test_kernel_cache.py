import os
import subprocess
import sys
from pathlib import Path

from stegvox.core import jit
from stegvox.detect import excitation_features

PROGRAM = """
import sys, numpy as np
from llvmlite import binding
features = binding.get_host_cpu_features()
features["avx512bw"] = sys.argv[1] == "wide"
binding.get_host_cpu_features = lambda: features
from stegvox.detect.integer_layer import IntegerLayer
outputs = np.zeros((1, 31, 32), np.float32)
layer = IntegerLayer.quantise(np.ones((32, 8, 1), np.float32), np.zeros(32, np.float32))
layer.add(np.ones((1, 31, 8), np.float32), np.ones((1, 31), bool), outputs)
print(outputs.min().round(2), outputs.max().round(2))
"""


def test_a_generic_cache_runs_on_another_processor(tmp_path):
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    for processor in ("wide", "narrow"):
        assert (
            subprocess.check_output([sys.executable, "-c", PROGRAM, processor], env=environment)
            == b"8.0 8.0\n"
        )
    assert len(list(tmp_path.rglob("*.nbc"))) == 1


def test_a_kernel_is_stale_when_anything_that_it_draws_on_changes():
    watched = {path.name for path in jit._with_imports(Path(excitation_features.__file__))}
    assert {"geometry_features.py", "neighbours.py", "tables.json", "simd.py", "jit.py"} <= watched
    assert "training.py" not in watched
