import gc
import io
import os
import socket
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
import soundfile

from stegvox.core import pipes
from stegvox.core.audio import NotAudioError, measure_audio, read_blocks, read_mono
from stegvox.core.errors import StegvoxError
from stegvox.core.source import Source


@pytest.fixture(scope="module")
def ffmpeg(program):
    def run(*arguments):
        command = [program("ffmpeg"), "-nostdin", "-v", "quiet", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, check=True).stdout

    return run


def samples_of(path):
    return np.concatenate(list(read_blocks(path)))


def snr_db(truth, found):
    return 10 * np.log10(np.sum(truth**2) / (np.sum((truth - found) ** 2) + 1e-20))


@pytest.mark.parametrize(
    ("name", "seconds"),
    [
        ("chained.ogg", 31.5),
        ("joined.mp3", 31.5),
        ("piped.flac", 15.7),
        ("vbr.mp3", 15.7),
        ("vbr-piped.mp3", 14.8),
        ("note.m4a", 8),
    ],
)
def test_real_files_are_read_whole_as_ffmpeg_reads_them(test_data, ffmpeg, caplog, name, seconds):
    path = test_data / "cases/audio" / name
    found, truth = samples_of(path).ravel(), np.frombuffer(ffmpeg("-i", path, "-f", "f32le", "-"), "<f4")
    assert measure_audio(path).seconds == pytest.approx(seconds, abs=0.1)
    # FFmpeg's versions differ in how much padding they trim from an end or a joint.
    assert abs(len(found) - len(truth)) < 2048
    opening = min(len(found) - 2048, 15 * measure_audio(path).rate)
    assert snr_db(truth[:opening], found[:opening]) > 60
    assert not caplog.records


@pytest.mark.parametrize(
    ("suffix", "options", "subtype"),
    [
        (".webm", "-c:a libopus", "OPUS"),
        (".m4a", "-c:a alac", "PCM_16"),
        (".aac", "", "AAC"),
        (".wma", "-b:a 32k", "WMAV2"),
        (".wav", "-c:a libmp3lame", "MP3"),
        (".mka", "-c:a pcm_mulaw", "ULAW"),
    ],
)
def test_other_formats_are_told_by_their_content(speech_file, ffmpeg, tmp_path, suffix, options, subtype):
    ffmpeg("-t", 3, "-i", speech_file, *options.split(), coded := tmp_path / f"coded{suffix}")
    audio = measure_audio(coded.rename(tmp_path / "misnamed.m3u8"))
    assert (audio.subtype, audio.seconds) == (subtype, pytest.approx(3, abs=0.3))
    assert read_mono(audio.path, 8000).std() == pytest.approx(read_mono(speech_file, 8000)[:24000].std(), 0.2)


def test_amr_is_read(test_data):
    files = sorted((test_data / "amr/files").glob("*.a*"))[:4]
    assert files and all(measure_audio(path).seconds > 0.5 for path in files)


def test_piped_flac_is_exact_and_keeps_its_depth(speech_file, ffmpeg, tmp_path):
    (path := tmp_path / "piped.flac").write_bytes(ffmpeg("-i", speech_file, "-f", "flac", "-"))
    assert measure_audio(path).subtype == "PCM_16"
    assert np.array_equal(samples_of(path), samples_of(speech_file))


def test_a_wav_file_that_was_never_closed_is_read(speech_file, tmp_path):
    whole = speech_file.read_bytes()
    (path := tmp_path / "open.wav").write_bytes(whole[:4] + bytes(4) + whole[8:40] + bytes(4) + whole[44:])
    assert np.array_equal(samples_of(path), samples_of(speech_file))


def test_joined_files_of_different_rates_and_channels_keep_their_length(speech_file, ffmpeg, tmp_path):
    parts = [
        ffmpeg("-t", 4, "-i", speech_file, "-ar", r, "-ac", c, "-f", "mp3", "-")
        for r, c in [(44100, 2), (16000, 1)]
    ]
    (path := tmp_path / "joined.mp3").write_bytes(b"".join(parts))
    audio = measure_audio(path)
    assert (audio.rate, audio.channels, audio.seconds) == (44100, 2, pytest.approx(8, abs=0.25))


def test_an_mp3_cut_at_both_ends_is_read(speech_file, ffmpeg, tmp_path):
    coded = ffmpeg("-i", speech_file, "-f", "mp3", "-")
    (path := tmp_path / "cut").write_bytes(coded[len(coded) // 4 + 7 : len(coded) * 3 // 4])
    assert measure_audio(path).seconds == pytest.approx(10, abs=0.3)


def test_other_bytes_are_not_audio(tmp_path, capfd):
    random, path = np.random.default_rng(0), tmp_path / "noise.mp3"
    texts = [("words, and more words\n" * 500).encode(encoding) for encoding in ("utf-8", "utf-16", "utf-32")]
    noises = [
        head + random.bytes(size)
        for head in (b"", b"\xff\xfb\x90\0", b"\xff\xf1")
        for size in (9, 300, 5000, 60_000) * 8
    ]
    for content in [b"", bytes(9999), b"\xff" * 9999, *texts, *noises]:
        path.write_bytes(content)
        with pytest.raises(NotAudioError, match=r"noise\.mp3: not readable as audio"):
            measure_audio(path)
    assert capfd.readouterr().err == ""


def test_a_list_opens_no_other_file_and_no_connection(speech_file, tmp_path, monkeypatch):
    monkeypatch.chdir(speech_file.parent)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.mp3"
        for target in (speech_file.name, address):
            lists = {
                "a.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:20\n#EXTINF:20,\n{target}\n#EXT-X-ENDLIST\n",
                "a.ffconcat": f"ffconcat version 1.0\nfile {target}\n",
            }
            for name, text in lists.items():
                (tmp_path / name).write_text(text)
                with pytest.raises(NotAudioError):
                    measure_audio(tmp_path / name)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_pipe_is_kept_in_a_private_file_under_its_own_name(speech, speech_file, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[speech_file.read_bytes()]).start()
    audio = measure_audio(pipe)
    copy = Path(audio.path)
    assert (str(audio.path), audio.samples, copy.stat().st_mode & 0o777) == (str(pipe), len(speech), 0o600)
    assert np.array_equal(samples_of(audio.path), samples_of(speech_file))
    del audio
    gc.collect()
    assert not copy.exists()


def test_standard_input_is_whole_after_its_head_was_looked_at(speech_file):
    source = Source("-", io.BytesIO(speech_file.read_bytes()).read)
    assert np.array_equal(samples_of(pipes.rereadable("-", source.read)), samples_of(speech_file))


def test_limits(tmp_path, monkeypatch):
    soundfile.write(path := tmp_path / "long.flac", np.zeros(80_000), 8000)
    with pytest.raises(StegvoxError, match="is longer than"):
        read_mono(path, 8000, max_seconds=9)
    monkeypatch.setattr(pipes, "MAX_PIPED_GB", 0)
    with pytest.raises(StegvoxError, match="-: gives more than"):
        pipes.rereadable("-", bytes)
