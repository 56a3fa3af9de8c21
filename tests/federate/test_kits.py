import json
import stat
from datetime import UTC, datetime, timedelta

import pytest

from stegvox.core.errors import StegvoxError
from stegvox.federate.kit import load_kit
from stegvox.federate.provision import Federation, provision, read_federation

FILE = 'name = "harbour"\ncoordinator = "127.0.0.1:8002"\nsites = ["north", "south", "east"]\n'


@pytest.fixture(scope="module")
def kits(tmp_path_factory, cli):
    folder = tmp_path_factory.mktemp("authority")
    (folder / "federation.toml").write_text(FILE)
    cli("federate", "provision", folder / "federation.toml", "--out", folder / "kits")
    return {kit.name: kit for kit in (folder / "kits").iterdir()}


def files_of(kit):
    return [path for path in kit.rglob("*") if path.is_file()]


def test_the_authority_keeps_nothing_but_the_kits(kits):
    assert set(kits) == {"coordinator", "north", "south", "east"}


def test_a_kit_holds_one_private_key_and_only_its_own_secrets(kits):
    parties = {name: load_kit(kit).party for name, kit in kits.items()}
    pairs = {name: {p.key.secret[at : at + 32] for at in (0, 32, 64)} for name, p in parties.items()}
    private_keys = set()
    for name, kit in kits.items():
        [private_key] = [text for file in files_of(kit) if "PRIVATE KEY" in (text := file.read_text())]
        private_keys.add(private_key)
        everything = "".join(file.read_text() for file in files_of(kit))
        assert {secret for secret in set.union(*pairs.values()) if secret.hex() in everything} == pairs[name]
        assert (parties["north"].census_secret.hex() in everything) == (name != "coordinator")
        assert parties[name].name == name
    assert len(private_keys) == 4


def test_only_the_owner_can_read_a_kit(kits):
    for kit in kits.values():
        assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [kit, *files_of(kit)]} == {0}


def test_the_engine_settings_allow_nothing(kits):
    for kit in kits.values():
        permissions = json.loads((kit / "local/authorization.json").read_text())["permissions"]
        for role in ("project_admin", "org_admin", "lead", "member"):
            for right in ("byoc", "shell_commands", "operate", "configure_job_log", "submit_job"):
                assert permissions[role][right] == "none"
        resources = json.loads((kit / "local/resources.json").read_text())
        assert resources["class_list_enforcement_mode"] == "enforce"
        assert (resources["components"], resources["allow_log_streaming"]) == ([], False)
        assert not list(kit.rglob("*.sh"))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (', "east"', "", "at least 3 sites"),
        ('"east"', '"North"', "already taken"),
        ('"east"', '"server"', "already taken"),
        ('"east"', '"../east"', "letters, digits"),
        ('"east"', "7", "letters, digits"),
        ('["north", "south", "east"]', '"north"', "list of names"),
        (":8002", "", "a port"),
        (":8002", ":80020", "a port"),
        ("sites", "site", "no setting 'site'"),
        ('name = "harbour"', "", "'name' is missing"),
        ("name", 'scheme = "none"\nname', "masks, paillier"),
        ("name", "groups = 2\nname", "from 1 to 1 groups"),
        ("name", 'groups = ["north"]\nname', "lists of sites"),
        ("name", 'groups = [["north", "south"], ["east"]]\nname', "at least 3 sites"),
        ("name", 'groups = [["north", "south", "west"]]\nname', "'west' is in a group"),
        ("name", 'groups = [["north", "south", "east", "east"]]\nname', "exactly one group"),
        ("name", "modulus_bits = 512\nname", "2048"),
        ('"harbour"', "harbour", "not valid TOML"),
        ('"harbour"', "[" * 5000, "not valid TOML"),
        ("name", "#" * 2**16 + "\nname", "too long"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_file_is_refused_and_nothing_is_written(tmp_path, old, new, cause):
    (tmp_path / "f.toml").write_text(FILE.replace(old, new))
    with pytest.raises(StegvoxError, match=f"f.toml: .*{cause}"):
        provision(tmp_path / "f.toml", tmp_path / "kits")
    assert not (tmp_path / "kits").exists()


def test_a_file_as_windows_saves_it_reads_the_same(tmp_path):
    text = (FILE + 'Scheme = "Paillier"\n').replace("\n", "\r\n\r\n")
    (tmp_path / "f.toml").write_bytes(text.encode("utf-8-sig"))
    expected = Federation("harbour", "127.0.0.1:8002", ["north", "south", "east"], "paillier")
    assert read_federation(tmp_path / "f.toml") == expected


def test_force_never_replaces_a_kit_that_has_records(tmp_path):
    federation = Federation("harbour", "localhost:8002", ["a", "b", "c"])
    provision(federation, tmp_path)
    with pytest.raises(StegvoxError, match="--force"):
        provision(federation, tmp_path)
    (tmp_path / "b/runs").mkdir()
    with pytest.raises(StegvoxError, match="b: is not an unused kit"):
        provision(federation, tmp_path, force=True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"roster": ["north", "south"]}, "at least 3 sites"),
        ({"roster": ["north", "south", "east", "west"]}, "roster was changed"),
        ({"version": 3}, "newer stegvox"),
        ({"groups": [["north", "south"], ["east"]]}, "groups were changed"),
        ({"version": None}, "damaged"),
    ],
)
def test_an_edited_kit_is_refused(kits, tmp_path, change, cause):
    (tmp_path / "keys.json").write_bytes((kits["north"] / "keys.json").read_bytes())
    (tmp_path / "kit.json").write_text(
        json.dumps(json.loads((kits["north"] / "kit.json").read_text()) | change)
    )
    with pytest.raises(StegvoxError, match=cause):
        load_kit(tmp_path)


@pytest.mark.parametrize(
    ("days", "said"),
    [(-1, ""), (-3, "set the clock"), (329, ""), (331, "The kits expire on"), (361, "expired on")],
)
def test_a_slow_clock_is_allowed_for_and_expiry_is_announced(kits, monkeypatch, caplog, days, said):
    class Shifted(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(UTC) + timedelta(days)

    monkeypatch.setattr("stegvox.federate.kit.datetime", Shifted)
    try:
        load_kit(kits["north"]).check_dates()
        text = caplog.text
    except StegvoxError as error:
        text = str(error)
    assert said in text and bool(text) == bool(said)


def test_one_process_at_a_time_uses_a_kit(kits):
    kit = load_kit(kits["north"])
    with kit.in_use():
        assert kit.is_running()
        with pytest.raises(StegvoxError, match="another process"), kit.in_use():
            pass
    assert not kit.is_running()
    (kit.folder / "lock").unlink()
