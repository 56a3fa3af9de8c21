import os
import pty
import select
import sys
import unicodedata
from pathlib import Path
from subprocess import PIPE, Popen

import pytest

import stegvox
from stegvox.core.keys import Key

STORED = Path(__file__).parents[1] / "stored"
COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "clé à Zürich") for form in ("NFC", "NFD"))


def test_a_passphrase_gives_one_key_however_it_was_typed_or_saved():
    spellings = [COMPOSED, DECOMPOSED, DECOMPOSED.encode(), f"\ufeff{COMPOSED}\r\n".encode("utf-16-le")]
    assert len({Key.from_passphrase(spelling) for spelling in spellings}) == 1
    assert Key.from_passphrase(COMPOSED, b"salt") != Key.from_passphrase(COMPOSED)


@pytest.mark.parametrize("key", [COMPOSED, DECOMPOSED])
def test_a_stream_of_version_1_opens_under_either_spelling_with_no_method_or_rate(key):
    assert stegvox.extract(STORED / "decomposed-key-1.g729", key=key) == b"version 1"


@pytest.mark.parametrize("name", ["message-2.g729", "corrected-2.g729", "adaptive-2.ul", "adaptive-2.flac"])
def test_stored_messages_of_version_2_open(name):
    assert stegvox.extract(STORED / name, key="k") == b"version 2"


def test_a_missing_key_is_asked_for_at_a_terminal_and_not_shown(tmp_path, monkeypatch):
    monkeypatch.delenv("STEGVOX_KEY", raising=False)
    terminal, own = pty.openpty()
    command = [
        Path(sys.executable).with_name("stegvox"),
        "extract",
        STORED / "message-2.g729",
        tmp_path / "out",
    ]
    with Popen(command, stdin=own, stderr=PIPE, start_new_session=True) as process:
        assert select.select([process.stderr], [], [], 60)[0] and process.stderr.read(4) == b"Key:"
        os.write(terminal, b"k\n")
        assert process.wait(60) == 0
    assert (tmp_path / "out").read_bytes() == b"version 2"
    assert not select.select([terminal], [], [], 0)[0]


def test_a_missing_key_is_refused_in_a_script(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("STEGVOX_KEY", raising=False)
    assert (
        "a key is needed" in cli("extract", STORED / "pms.g729", tmp_path / "out", input="", status=2).stderr
    )
