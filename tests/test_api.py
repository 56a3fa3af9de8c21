import ast
import importlib
from pathlib import Path

import stegvox


def test_the_stub_names_what_the_package_gives():
    stub = ast.parse(Path(stegvox.__file__).with_suffix(".pyi").read_text())
    named = {alias.asname: line.module for line in stub.body for alias in line.names}
    assert sorted(named) == sorted(stegvox.__all__)
    for name, module in named.items():
        assert getattr(stegvox, name) is getattr(importlib.import_module(module), name)
