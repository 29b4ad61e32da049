"""Queued spans arrive however a process ends, and it ends as it would have without netlift."""

import os
import signal
import socket
import subprocess
import sys
import textwrap
from contextlib import contextmanager

import pytest

from tests.support.collector import grpc_collector, http_collector

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM and fork")

KILLED = -signal.SIGTERM
PRELUDE = """
import os, signal, sys, threading, time
import netlift

def work(name="look"):
    with netlift.session("s"), netlift.tool(name):
        pass

def on_a_thread(function):
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()

def ready():
    print("ready", flush=True)

def wait():
    ready()
    while True:
        time.sleep(0.05)
"""


@pytest.fixture
def start(tmp_path):
    """Runs an agent whose spans leave only when it ends."""

    @contextmanager
    def started(code, url, *arguments, **variables):
        (tmp_path / "agent.py").write_text(PRELUDE + textwrap.dedent(code))
        variables |= {
            "OTEL_EXPORTER_OTLP_ENDPOINT": url,
            "OTEL_SERVICE_NAME": "agent",
            "OTEL_BSP_SCHEDULE_DELAY": "600000",
        }
        with subprocess.Popen(
            [sys.executable, *(arguments or ["agent.py"])],
            cwd=tmp_path,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as agent:
            try:
                yield agent
            finally:
                agent.kill()

    return started


def ending(agent):
    said, logged = agent.communicate(timeout=60)
    return agent.returncode, said.strip(), logged


def terminated(agent):
    assert agent.stdout.readline() == "ready\n", agent.stderr.read()
    agent.terminate()
    return ending(agent)


OWN = "signal.signal(signal.SIGTERM, lambda *_: (print('own', flush=True), {}(3)))"
CHAINS = """
def own(*arguments):
    if callable(before):
        before(*arguments)
    sys.exit(3)
print(signal.getsignal(signal.SIGTERM) is signal.SIG_DFL, file=sys.stderr)
before = signal.signal(signal.SIGTERM, own)
"""
RAISES_AGAIN = """
def own(number, _):
    work()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    print("survived", flush=True)
signal.signal(signal.SIGTERM, own)
"""
# Locking a mutex twice never returns, and goes on waiting after a signal.
STUCK_IN_C = """
import ctypes
mutex, lock = ctypes.create_string_buffer(128), ctypes.CDLL(None).pthread_mutex_lock
ctypes.CDLL(None).pthread_mutex_init(mutex, None)
lock(mutex)
threading.Timer(0.2, ready).start()
lock(mutex)
"""
ASYNCIO = """
import asyncio
async def main():
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    ready()
    await stop.wait()
asyncio.run(main())
"""
PROGRAMS = {
    "plain": ("netlift.init(); work(); wait()", KILLED, ""),
    "init off the main thread": ("on_a_thread(netlift.init); on_a_thread(work); wait()", KILLED, ""),
    "own handler first": (f"{OWN.format('sys.exit')}; netlift.init(); work(); wait()", 3, "own"),
    "own handler later": (f"netlift.init(); work(); {OWN.format('sys.exit')}; wait()", 3, "own"),
    "own handler, hard exit": (f"netlift.init(); work(); {OWN.format('os._exit')}; wait()", 3, "own"),
    "raised again": (f"{RAISES_AGAIN}netlift.init(); wait()", KILLED, ""),
    "stuck in C": (f"netlift.init(); work(){STUCK_IN_C}", KILLED, ""),
    "asyncio's handler": (f"netlift.init(); work(){ASYNCIO}", 0, ""),
    "set up again": ("netlift.init(); netlift.shutdown(); netlift.init(); work(); wait()", KILLED, ""),
    "after shutdown": ("netlift.init(); work(); netlift.shutdown(30); wait()", KILLED, ""),
}


@pytest.mark.parametrize(("code", "status", "said"), PROGRAMS.values(), ids=PROGRAMS)
def test_sigterm_delivers_and_ends_the_process_as_it_would_have(start, code, status, said):
    with http_collector() as got, start(code, got.url) as agent:
        assert terminated(agent) == (status, said, "")
    assert len(got.spans) == 1


def test_sigterm_delivers_over_grpc(start):
    code = PROGRAMS["plain"][0]
    with grpc_collector() as got, start(code, got.url, OTEL_EXPORTER_OTLP_PROTOCOL="grpc") as agent:
        assert terminated(agent)[0] == KILLED
    assert len(got.spans) == 1


def test_a_handler_that_chains_finds_the_default_before_it(start):
    with http_collector() as got, start(f"netlift.init(); work(){CHAINS}wait()", got.url) as agent:
        assert terminated(agent) == (3, "", "True\n")
    assert len(got.spans) == 1


@pytest.mark.parametrize("order", ["{0}; netlift.init(); work()", "netlift.init(); work(); {0}"])
def test_an_ignored_sigterm_stays_ignored(start, order):
    code = order.format("signal.signal(signal.SIGTERM, signal.SIG_IGN)")
    with http_collector() as got, start(f"{code}; signal.raise_signal(15); print('on')", got.url) as agent:
        assert ending(agent) == (0, "on", "")
    assert len(got.spans) == 1


def test_a_signal_just_before_the_end_still_decides_the_status(start):
    code = "netlift.init(); on_a_thread(work); signal.raise_signal(15)"
    with http_collector() as got, start(code, got.url) as agent:
        assert ending(agent) == (KILLED, "", "")
    assert len(got.spans) == 1


@pytest.mark.parametrize("listens", [False, True], ids=["refusing", "silent"])
def test_sigterm_ends_a_process_whose_backend_is_down_and_the_loss_is_logged(start, listens):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listens:
            port.listen()
        url = f"http://127.0.0.1:{port.getsockname()[1]}"
        with start(PROGRAMS["plain"][0], url, OTEL_EXPORTER_OTLP_TIMEOUT="3600") as agent:
            status, _, logged = terminated(agent)
    assert status == KILLED
    assert "1 span(s) never reached the backend" in logged
    assert logged.count("has not answered" if listens else "Connection refused") == 1


def test_a_process_without_spans_dies_even_in_c_code_that_holds_the_interpreter(start):
    with http_collector() as got, start("netlift.init(); ready(); sum(range(10**15))", got.url) as agent:
        assert terminated(agent) == (KILLED, "", "")


def test_a_childs_signal_is_the_childs_alone(start):
    code = """
    netlift.init()
    work()
    for _ in range(30):
        if not (child := os.fork()):
            sum(range(10**15))
        os.kill(child, signal.SIGTERM)
        assert os.waitpid(child, 0)[1] == signal.SIGTERM
    """
    with http_collector() as got, start(code, got.url) as agent:
        assert ending(agent)[0] == 0
    assert len(got.spans) == 1


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_leaving_a_pool_delivers_its_workers_spans(start, method):
    code = f"""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor
    netlift.init()
    if __name__ == "__main__":
        work("parent")
        context = multiprocessing.get_context("{method}")
        with context.Pool(2) as pool:
            pool.map(work, ["pool"] * 20, 1)
        with ProcessPoolExecutor(2, context) as pool:
            list(pool.map(work, ["executor"] * 20))
    """
    with http_collector() as got, start(code, got.url) as agent:
        assert ending(agent)[0] == 0
    names = sorted(span.name.split()[1] for span in got.spans)
    assert names == ["executor"] * 20 + ["parent"] + ["pool"] * 20


@pytest.mark.parametrize("early", [True, False], ids=["init on import", "init in the lifespan"])
def test_sigterm_delivers_under_uvicorn(start, early):
    pytest.importorskip("uvicorn")
    code = f"""
    import asyncio
    {"netlift.init(); work('start')" if early else ""}
    async def app(scope, receive, send):
        await receive()
        {"" if early else "netlift.init(); work('start')"}
        await send({{"type": "lifespan.startup.complete"}})
        asyncio.get_running_loop().call_later(0.3, ready)
        await receive()
        work("stop")
        await send({{"type": "lifespan.shutdown.complete"}})
    """
    server = "-m uvicorn agent:app --host 127.0.0.1 --port 0 --log-level error --lifespan on"
    with http_collector() as got, start(code, got.url, *server.split()) as agent:
        assert terminated(agent) == (KILLED, "", "")
    assert [span.name.split()[1] for span in got.spans] == ["start", "stop"]


def test_a_short_script_waits_for_its_own_slow_work(start):
    # As on a busy machine, where encoding alone can outlast the wait for a failing backend.
    code = """
    from netlift._export import otlp_http, setup
    setup._EXIT_SECONDS = 0
    encode = otlp_http.encode
    otlp_http.encode = lambda spans: time.sleep(0.5) or encode(spans)
    netlift.init()
    work()
    """
    with http_collector() as got, start(code, got.url) as agent:
        assert ending(agent) == (0, "", "")
    assert len(got.spans) == 1
