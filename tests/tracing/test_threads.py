"""The session in threads and pools."""

import asyncio
import contextvars
import gc
import queue
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import pytest
from opentelemetry import baggage, context

import netlift
from netlift_estimator._model.notes import Notes
from netlift_estimator._sessions.reading import read_sessions
from tests.support.collector import http_collector, run_agent
from tests.support.recorded import sessions_of
from tests.support.traced import look, reply


def sessions(spans):
    return [span.attributes.get("session.id") for span in spans]


def joined(thread):
    thread.start()
    thread.join()


def in_executor(work):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, ["a"]))


def in_thread_pool(work):
    with ThreadPool(2) as pool:
        pool.map(func=work, iterable=["a"])


def in_subclass(work):
    class Worker(threading.Thread):
        def run(self):
            work("a")

    joined(Worker())


def in_loops_executor(work):
    async def main():
        await asyncio.get_running_loop().run_in_executor(None, work, "a")

    asyncio.run(main())


@pytest.mark.parametrize(
    "run",
    [
        in_executor,
        in_thread_pool,
        in_subclass,
        in_loops_executor,
        lambda work: joined(threading.Thread(target=work, args=["a"])),
        lambda work: joined(threading.Timer(0, work, ["a"])),
        lambda work: in_subclass(lambda _: in_executor(work)),
    ],
)
def test_a_call_in_another_thread_belongs_to_its_turn(recording, shaped, run):
    with netlift.session("s"), netlift.turn("Hello"):
        run(shaped(netlift.tool, str.upper))
    assert [len(turn.tools) for turn in sessions_of(recording)[0].turns] == [1]
    assert recording.tools[0].parent == recording.turns[0].context


@pytest.mark.parametrize("kind", [ThreadPoolExecutor, ThreadPool])
def test_a_pool_serves_each_job_in_its_own_session(recording, kind):
    with netlift.session("alice"), netlift.turn("Hello"), kind(1) as pool:
        list(pool.map(look, "a"))
        with netlift.session("bob"):
            list(pool.map(look, "b"))
        contextvars.Context().run(lambda: list(pool.map(look, "c")))
    assert sessions(recording.tools) == ["alice", "bob", None]


def test_a_job_keeps_its_session_though_it_waits_past_the_block(recording):
    go = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(go.wait)
        with netlift.session("s"):
            pool.submit(lambda: reply("Hello"))
        go.set()
    assert sessions(recording.turns) == ["s"]


class Worker(threading.Thread):
    """Started by whoever first needs it, and then at everyone's service."""

    def __init__(self):
        super().__init__(daemon=True)
        self.jobs = queue.Queue()
        self.start()

    def run(self):
        for job in iter(self.jobs.get, None):
            job()
            self.jobs.task_done()

    def do(self, job):
        self.jobs.put(job)
        self.jobs.join()


def test_a_thread_leaves_the_turn_and_the_session_when_their_blocks_end(recording, caplog):
    with netlift.session("alice"):
        with netlift.turn("Hello"):
            worker = Worker()
            worker.do(lambda: look("in the turn"))
        worker.do(lambda: look("in the session"))
    worker.do(lambda: look("after both"))
    with netlift.session("bob"), netlift.turn("Hello"):
        worker.do(netlift.carry(lambda: look("carried")))
    worker.jobs.put(None)

    assert sessions(recording.tools) == ["alice", "alice", None, "bob"]
    assert ["netlift.turn.id" in span.attributes for span in recording.tools] == [True, False, False, True]
    notes = Notes()
    sessions_of(recording, notes)
    assert "Left out 1 tool call(s)" in notes.messages()[0]
    assert "netlift.carry" in caplog.text


@pytest.mark.parametrize(("kind", "later"), [(queue.Queue, None), (queue.LifoQueue, "alice")])
def test_a_job_that_serves_a_queue_leaves_the_session_with_its_block(recording, kind, later):
    jobs = kind()

    def serve():
        for _ in range(2):
            look(jobs.get())
            jobs.task_done()

    with ThreadPoolExecutor(1) as pool:
        with netlift.session("alice"):
            pool.submit(serve)
            jobs.put("hers")
            jobs.join()
        jobs.put("another's")
    assert sessions(recording.tools) == ["alice", later]


def test_a_thread_whose_target_is_a_turn_keeps_the_session_for_it(recording):
    go = threading.Event()

    class Late(threading.Thread):
        def run(self):
            go.wait()
            super().run()

    with netlift.session("s"):
        (thread := Late(target=reply, args=["Hello"])).start()
    go.set()
    thread.join()
    assert sessions(recording.turns) == ["s"]


@pytest.mark.parametrize("run", [in_executor, in_subclass])
def test_nothing_else_is_carried(recording, run):
    own, seen = contextvars.ContextVar("own", default=None), []
    own.set("secret")
    token = context.attach(baggage.set_baggage("tenant", "acme"))
    with netlift.session("s"), netlift.turn("Hello"):
        run(netlift.tool(lambda _: seen.extend([own.get(), baggage.get_baggage("tenant")])))
    context.detach(token)
    assert seen == [None, None]


def test_arms_agree_in_a_thread_while_tracing_is_off():
    arms = [f"arm-{number}" for number in range(50)]
    with netlift.session("s"), ThreadPoolExecutor(1) as pool:
        assert pool.submit(netlift.assign, "model", arms).result() == netlift.assign("model", arms) != arms[0]


def test_a_finished_thread_is_freed_without_the_collector(recording):
    gc.disable()
    try:
        with netlift.session("s"):
            joined(thread := threading.Thread(target=look, args=["a"]))
        freed = weakref.ref(thread)
        del thread
        assert freed() is None
    finally:
        gc.enable()


POOLS = """
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
import netlift

netlift.init()

@netlift.tool
def look(name):
    return name

def job(name):
    look(name)
    netlift.flush(30)

if __name__ == "__main__":
    start = multiprocessing.get_context({method!r})
    with netlift.session("alice"), netlift.turn("Hello"):
        pools = ProcessPoolExecutor(1, start), start.Pool(1)
        for pool in pools:
            list(pool.map(job, "a"))
    with netlift.session("bob"), netlift.turn("Hello"):
        for pool in pools:
            list(pool.map(job, "bb"))
    for pool in pools:
        list(pool.map(job, "c"))
    pools[1].terminate()
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_the_session_follows_each_job_into_a_pool_of_processes(tmp_path, method):
    (script := tmp_path / "agent.py").write_text(POOLS.format(method=method))
    with http_collector() as collector:
        run_agent(f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')", collector)
    notes = Notes()
    found = {one.id: len(one.turns[0].tools) for one in read_sessions(collector.spans, notes)}
    assert found == {"alice": 2, "bob": 4}
    assert "Left out 2 tool call(s)" in notes.messages()[0]
    turns = {
        span.text("session.id"): span.span_id for span in collector.spans if span.name.startswith("invoke")
    }
    calls = [span for span in collector.spans if span.name.startswith("execute") and span.text("session.id")]
    assert all(call.parent_id == turns[call.text("session.id")] for call in calls)
