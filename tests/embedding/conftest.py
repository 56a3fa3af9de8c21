from types import SimpleNamespace

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def seeded_salts(monkeypatch):
    monkeypatch.setattr(
        "stegvox.embedding.message.secrets", SimpleNamespace(token_bytes=np.random.default_rng(0).bytes)
    )
