"""The constants of ITU-T G.729, as real numbers."""

import json
from importlib import resources

import numpy as np
from numpy.typing import NDArray

_TABLES = json.loads(resources.files(__package__).joinpath("tables.json").read_bytes())


def real_table(name: str) -> NDArray[np.float32]:
    table = _TABLES[name]
    return np.array(np.divide(table["values"], np.exp2(table["fraction_bits"])), np.float32)


def index_table(name: str) -> NDArray[np.int64]:
    return np.array(_TABLES[name]["values"], np.int64)


ORDER = 10
SUBFRAME = 40
MIN_LAG, MAX_LAG = 20, 143

LSF_STAGE1 = real_table("lsf_stage1")  # (128, 10)
LSF_STAGE2 = real_table("lsf_stage2")  # (32, 10): L2 in the lower five columns, L3 in the upper five
LSF_PREDICTOR = real_table("lsf_ma_predictor")  # (L0, frames back, 10)
LSF_RESIDUAL_WEIGHT = 1 - LSF_PREDICTOR.sum(axis=1)  # (L0, 10)
INITIAL_LSF = (np.arange(1, ORDER + 1) * np.pi / (ORDER + 1)).astype(np.float32)

INTERPOLATION = real_table("interpolation_b30")

# Rows of (pitch gain, fixed-codebook correction), in the order of the transmitted index.
GAIN_A = real_table("gain_codebook_a")[np.argsort(index_table("gain_a_row_to_transmitted"))]
GAIN_B = real_table("gain_codebook_b")[np.argsort(index_table("gain_b_row_to_transmitted"))]
GAIN_PREDICTOR = real_table("gain_ma_predictor")
