import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def unavailable(reason):
    """Skip on a developer's machine; in CI, where everything must run, fail."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def test_data():
    """The folder of speech, captures and test vectors."""
    folder = Path(os.environ.get("STEGVOX_TEST_DATA", Path(__file__).parents[2] / "shared")).resolve()
    if not (folder / "g729").is_dir():
        unavailable(f"no test data in {folder}; set STEGVOX_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def program():
    """program("ffmpeg") is the path of an outside program."""
    return lambda name: shutil.which(name) or unavailable(f"{name} is not installed")


@pytest.fixture(scope="session")
def cli():
    """cli("scan", path, status=1) runs the installed command and checks its exit status."""

    def run(*arguments, status=0, **options):
        command = [Path(sys.executable).with_name("stegvox"), *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, **options)
        assert "Traceback" not in result.stderr, result.stderr
        assert result.returncode == status, result.stderr
        return result

    return run
