"""Generate docs/results.md and its figures from docs/results.json."""

from pathlib import Path

from stegvox.core.files import write_bytes
from stegvox.study.fedspy.results import Results
from stegvox.study.fedspy.study import render

DOCS = Path(__file__).parents[1] / "docs"

if __name__ == "__main__":
    for path, content in render(Results.read(DOCS / "results.json")).items():
        if path.endswith((".md", ".png")):
            write_bytes(DOCS / path, content, force=True)
