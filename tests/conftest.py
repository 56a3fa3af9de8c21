import os
import shutil
import signal
import subprocess
import sys
from importlib import resources
from pathlib import Path

import pytest
import soundfile
from hypothesis import settings

from stegvox.embedding.cover import decoded_samples
from stegvox.g729.frames import Stream
from stegvox.streams.reader import read_stream
from stegvox.streams.writer import write_stream

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and so would every command that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)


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
        assert "Traceback" not in result.stderr and "internal error" not in result.stderr, result.stderr
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def prompts():
    """The bundled speech as one stream: real speech that needs no test data."""
    return read_stream(resources.files("stegvox.study") / "demo_speech/en.g729")


@pytest.fixture(scope="session")
def speech(prompts):
    """Twenty seconds of samples at 8 kHz."""
    return decoded_samples(Stream.of_speech(prompts.fields[:2000]))


@pytest.fixture(scope="session")
def speech_file(speech, tmp_path_factory):
    path = tmp_path_factory.mktemp("speech") / "speech.wav"
    soundfile.write(path, speech, 8000)
    return path


@pytest.fixture(scope="session")
def calls(prompts, tmp_path_factory):
    """A folder of 30 raw G.729 files, of 21 s each."""
    folder = tmp_path_factory.mktemp("calls")
    for number, fields in enumerate(prompts.fields[:63_000].reshape(30, -1, 15)):
        write_stream(Stream.of_speech(fields), folder / f"call-{number:02}.g729")
    return folder
