"""A full disk, Ctrl-C and a closed pipe."""

import os
import resource
import signal
import subprocess

import pytest

import stegvox
from tests.federate.helpers import STEGVOX, same_weights, unequal_shares

HIDING = ["--method", "cnv", "--rate", "1", "--key", "k"]


@pytest.fixture(scope="module")
def inputs(calls, speech_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    stegvox.save_dataset(unequal_shares(1)[0], folder / "data")
    stego = stegvox.embed(speech_file, message=bytes(600), method="cnv", rate=1, key="k")
    stegvox.write_stream(stego, folder / "stego.g729")
    stegvox.hide(speech_file, speech_file, folder / "carrier.wav", no_key=True)
    return {"calls": calls, "audio": speech_file} | {path.stem: path for path in folder.iterdir()}


@pytest.mark.parametrize(
    "command",
    [
        "encode {audio} out",
        "embed {audio} out " + " ".join(HIDING),
        "extract {stego} out " + " ".join(HIDING),
        "decode {stego} out.wav",
        "scan {stego} --report out",
        "calibrate {calls} {stego} --out out",
        "dataset {stego} --method cnv --rate 1 --out out",
        "train {data} --model rnn-sm --out out",
        "hide {audio} {audio} out.wav --no-key",
        "reveal {carrier} out.wav",
    ],
    ids=lambda command: command.split()[0],
)
def test_a_full_disk_is_named_and_leaves_nothing(cli, inputs, tmp_path, command):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    arguments = [word.format(**inputs) for word in command.split()]
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}  # Python would cache cut-off bytecode
    ended = cli(*arguments, status=2, cwd=tmp_path, preexec_fn=limit, env=environment)
    assert "could not be written" in ended.stderr
    assert not list(tmp_path.iterdir())


def test_ctrl_c_leaves_only_a_checkpoint_that_resumes_to_the_same_model(inputs, tmp_path):
    command = [STEGVOX, "train", inputs["data"], "--model", "rnn-sm", "--out", tmp_path / "out"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        next(line for line in process.stderr if line.startswith("Epoch"))
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert (process.returncode, [path.name for path in tmp_path.iterdir()]) == (130, ["out.checkpoint"])
    resumed = stegvox.train(inputs["data"], model="rnn-sm", out=tmp_path / "out")
    assert same_weights(resumed, stegvox.train(inputs["data"], model="rnn-sm"))


@pytest.mark.parametrize(
    "command", ["codewords {stego}", "scan {stego}", "scan {calls} --json", "describe codecnet"]
)
def test_output_into_a_closed_pipe_ends_quietly(inputs, command):
    arguments = [word.format(**inputs) for word in command.split()]
    reader, writer = os.pipe()
    os.close(reader)
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    ended = subprocess.run(
        [STEGVOX, *arguments], stdout=writer, stderr=subprocess.PIPE, text=True, env=buffered
    )
    os.close(writer)
    assert ended.returncode == 141
    assert [line for line in ended.stderr.splitlines() if not line.startswith("Compiling")] == []
