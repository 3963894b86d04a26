"""The command, and how a call shares its process."""

import ctypes
import os
import platform
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import actlow
import pytest

COMMAND = [sys.executable, "-m", "actlow"]


@pytest.fixture
def pipe():
    """A graph file that keeps its reader waiting. Opening it to write waits for that reader."""
    os.mkfifo("pipe.graph")
    return Path("pipe.graph")


def test_exit_status(command, gelu_file):
    assert command("--version").stdout == f"actlow {actlow.__version__}\n"
    assert (
        command("check", gelu_file, "--target=metal", "--range=x=0..1").returncode == 0
    )
    assert command("check", gelu_file, "--target=metal").returncode == 1
    wrong = command("chekc")
    assert wrong.returncode == 2
    assert "Usage: actlow " in wrong.stderr


def test_a_closed_pipe_is_no_error(gelu_file):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as stdout:
        words = [*COMMAND, "fmt", gelu_file]
        done = subprocess.run(words, stdout=stdout, stderr=subprocess.PIPE, check=False)
    assert (done.returncode, done.stderr) == (0, b"")


def test_the_command_does_not_import_numpy(command, gelu_file, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imported = command("fmt", gelu_file).stderr
    assert "actlow._native" in imported
    assert "numpy" not in imported


@pytest.mark.parametrize(
    ("words", "last_words"),
    [
        ([*COMMAND, "check", "pipe.graph"], []),
        (
            [sys.executable, "-c", "import actlow; actlow.check('pipe.graph')"],
            ["KeyboardInterrupt"],
        ),
    ],
)
def test_ctrl_c_does_not_wait_for_the_work(words, last_words, pipe):
    # A shell has its background jobs ignore the signal, and a child would inherit that.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    child = subprocess.Popen(words, stderr=subprocess.PIPE, text=True)
    signal.signal(signal.SIGINT, handler)
    with child, pipe.open("w"):
        child.send_signal(signal.SIGINT)
        _, stderr = child.communicate(timeout=60)
    assert child.returncode == -signal.SIGINT
    assert stderr.splitlines()[-1:] == last_words


def test_other_threads_run_during_a_call(pipe):
    # The call cannot end until the other thread has fed it.
    script = """if True:
        import actlow, threading
        def feed():
            with open("pipe.graph", "w") as pipe:
                pipe.write("input x: f32[n]\\noutput y = x")
        threading.Thread(target=feed).start()
        print(actlow.check("pipe.graph").verdict)
    """
    assert (
        subprocess.check_output([sys.executable, "-c", script], timeout=60)
        == b"proved\n"
    )


def test_calls_at_once_keep_their_own_reports():
    def output_of(number):
        return actlow.run(f"input x: f32[]\noutput y{number} = x", {"x": number})

    with ThreadPoolExecutor(4) as pool:
        outputs = [dict(it) for it in pool.map(output_of, range(8))]
    assert outputs == [{f"y{number}": number} for number in range(8)]


@pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"),
    reason="it sets x86's MXCSR through Linux's fenv_t",
)
@pytest.mark.parametrize("mode", [0x8000, 0x40], ids=["results", "operands"])
def test_a_thread_that_flushes_subnormals_is_refused(gelu, mode):
    def check_while_flushing():
        libm, environment = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
        libm.fegetenv(environment)
        environment[7] |= mode
        libm.fesetenv(environment)
        actlow.check(gelu)

    with ThreadPoolExecutor(1) as pool, pytest.raises(RuntimeError, match="subnormal"):
        pool.submit(check_while_flushing).result()
