import atexit
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from multiprocessing import forkserver
from pathlib import Path
from unittest import mock

NETLIFT = [sys.executable, "-m", "netlift_estimator"]

_AT_START = dict(os.environ)
FORKING = not os.environ.get("NETLIFT_TEST_FRESH")
"""With the oldest libraries that netlift allows, a forked command hangs."""
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.warm", "tests.support.command"])


@cache
def _start_server():
    """Only the environment tells it where `tests` is."""
    with mock.patch.dict(os.environ, _AT_START | {"PYTHONPATH": os.pathsep.join(sys.path)}, clear=True):
        forkserver.ensure_running()


class Forked:
    """`netlift` in a process of its own, forked from one that has done the imports. It acts as a `Popen`."""

    def __init__(self, arguments, stdout, stderr, stdin=os.devnull, env=None, cwd=None):
        self.args = ["netlift", *map(str, arguments)]
        settings = dict(os.environ if env is None else env), str(cwd or Path.cwd())
        self._process = _FORKS.Process(target=_main, args=(self.args, (stdin, stdout, stderr), *settings))
        _start_server()
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            # The server may have reaped it, and not yet have said so.
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _main(arguments, files, environment, folder):
    from netlift_estimator.__main__ import main

    set_on_import = {key: value for key, value in os.environ.items() if key.startswith("GRPC_")}
    os.environ.clear()
    os.environ.update(set_on_import | environment)
    os.chdir(folder)
    tempfile.tempdir = None
    for number, file in enumerate(files):
        os.dup2(os.open(file, os.O_WRONLY | os.O_APPEND | os.O_CREAT if number else os.O_RDONLY), number)
    sys.argv, sys.stdin = arguments, open(0, closefd=False)  # noqa: SIM115
    sys.stdout = open(1, "w", closefd=False)  # noqa: SIM115
    try:
        main()
    finally:
        atexit._run_exitfuncs()


def started(arguments, log, under=(), **options):
    """A command that goes on, with both of its streams in the file `log`."""
    if FORKING and not under:
        return Forked(arguments, log, log, **options)
    with Path(log).open("ab") as file:
        return subprocess.Popen(
            list(map(str, [*under, *NETLIFT, *arguments])), stdout=file, stderr=file, **options
        )


def netlift(*arguments, timeout=120, under=(), fresh=False, input="", **options):
    """Runs the command as a user would. With `fresh`, `under` or a PYTHON variable, in a new interpreter."""
    given = options.get("env") or os.environ
    settings = [
        {(key, env[key]) for key in env if key.startswith(("PYTHON", "LANG", "LC_", "TZ"))}
        for env in (given, _AT_START)
    ]
    if fresh or not FORKING or under or options.keys() - {"env", "cwd"} or settings[0] != settings[1]:
        command = [*map(str, under), *NETLIFT, *map(str, arguments)]
        if "stdin" not in options:
            options["input"] = input
        return subprocess.run(
            command, capture_output=True, text=True, timeout=timeout, check=False, **options
        )
    with tempfile.TemporaryDirectory() as folder:
        out, err, typed = (Path(folder, name) for name in ("out", "err", "in"))
        typed.write_text(input)
        process = Forked(arguments, out, err, typed, **options)
        try:
            return subprocess.CompletedProcess(
                process.args, process.wait(timeout), out.read_text(), err.read_text()
            )
        finally:
            process.kill()
