import re
import tomllib
from pathlib import Path

import stegvox


def test_the_documented_plugins_work(calls, prompts, tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "docs/extending.md").read_text()
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.S))
    (tmp_path / "my_methods.py").write_text(blocks["python"])
    (installed := tmp_path / "my_methods-1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: my-methods\n")
    groups = tomllib.loads(blocks["toml"])["project"]["entry-points"]
    entries = [f"[{group}]\n{name} = {target}" for group in groups for name, target in groups[group].items()]
    (installed / "entry_points.txt").write_text("\n".join(entries))
    monkeypatch.syspath_prepend(tmp_path)

    options = {"method": "gain-parity", "rate": 0.5, "key": "k"}
    assert stegvox.extract(stegvox.embed(prompts, message=b"hello", **options), **options) == b"hello"
    clips = stegvox.build_dataset(calls, methods=["gain-parity"], rates=[1])
    assert stegvox.evaluate(stegvox.train(clips, model="gain-histogram", epochs=5), clips).auc > 0.7
