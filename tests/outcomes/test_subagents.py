"""A sub-agent's work counts, under its own model. Its brief is no user's message."""

import subprocess
from dataclasses import replace

import pytest

import netlift
import netlift.testing
from netlift_estimator._failures.clusters import Seen, cluster_failures
from netlift_estimator._failures.export import failing_tasks
from netlift_estimator._failures.sightings import troubles_of
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import SECOND
from netlift_estimator._outcomes.scores import score_session
from netlift_estimator._sessions.reading import read_sessions
from netlift_estimator._tuning.proposals import propose
from tests.support.recorded import received, sessions_of

BRIEF = "The tests still fail, that's wrong. Fix them."


@netlift.tool(kind="shell")
def bash(command):
    return subprocess.CompletedProcess(command, 127, "", "bash: rg: command not found")


@netlift.turn
def explorer(message, model=None):
    if model:
        netlift.observe("model", model)
    bash("rg TODO src")
    return "Notes."


@netlift.turn
def reply(message, work=str):
    work()
    return "Done."


def clusters_of(sessions):
    return cluster_failures(Seen(one.agent, one.start, troubles_of(one)) for one in sessions)


@pytest.mark.parametrize(("own", "model"), [(None, "large"), ("small", "small")])
def test_its_failures_count_under_its_model_and_feed_the_tuner(recording, own, model):
    for number in range(3):
        with netlift.session(number):
            netlift.observe("model", "large")
            reply("Fix the bug in the parser function", lambda: explorer("Find the usages", own))
            reply("That's wrong, it still fails")
    sessions = sessions_of(recording)
    (cluster,) = clusters_of(sessions)
    assert (cluster.program, cluster.tasks_lost, cluster.models) == ("rg", 3, {model: 3})
    assert "`rg`" in propose([cluster])[0].line
    (call,) = next(failing_tasks(sessions))["turns"][0]["tools"]
    assert (call["model"], call["subagent"]) == (model, True)
    assert score_session(sessions[0]).outcomes["bash_trigger"] == (model == "large")


@pytest.mark.parametrize(("briefs", "calls", "loop"), [(3, 1, False), (1, 3, True)])
def test_a_loop_is_one_sub_agents_doing(recording, briefs, calls, loop):
    def work():
        for _ in range(briefs):
            with netlift.turn("Find the usages"):
                for _ in range(calls):
                    bash("rg TODO src")

    with netlift.session("s"):
        reply("Fix the bug in the parser function", work)
    assert ("loop" in {each.source for each in clusters_of(sessions_of(recording))}) == loop


def test_what_it_draws_is_compared_beside_the_sessions_arms(recording):
    def work():
        with netlift.turn("Find the usages"):
            netlift.assign("model", {"small": 1, "tiny": 0})
            netlift.assign("retriever", ["new"])

    with netlift.session("s"):
        netlift.assign("model", ["large"])
        reply("Fix the bug in the parser function", work)
    (session,) = sessions_of(recording)
    arms = {name: (each.arm, each.switched) for name, each in session.assignments.items()}
    assert arms == {
        "model": ("large", False),
        "subagent.model": ("small", False),
        "retriever": ("new", False),
    }


def process(agent, start, end, work, **session):
    """The spans of a process that shares nothing with the others, in which `work` lasts those seconds."""
    with netlift.testing.record(agent=agent) as recording, netlift.session("s", **session):
        work()
    zero = 1_790_000_000 * SECOND
    return [
        replace(span, start=zero + start * SECOND + bool(span.parent_id), end=zero + end * SECOND)
        for span in received(recording)
    ]


def asked():
    netlift.observe("model", "large")
    reply("Add a dark mode to the settings page")


@pytest.mark.parametrize("agent", ["shop", "worker"])
@pytest.mark.parametrize("end", [pytest.param(50, id="awaited"), pytest.param(90, id="left to run")])
def test_its_brief_in_another_process_is_no_complaint(agent, end):
    spans = process("shop", 0, 60, asked, user="u") + process(
        agent, 10, end, lambda: explorer(BRIEF, "small")
    )
    (session,) = read_sessions(spans, Notes())
    (turn,) = session.turns
    assert (session.agent, session.assignments["model"].switched) == ("shop", False)
    assert turn.signals.isdisjoint({"complaint", "correction"})
    assert [(call.subagent, call.model) for call in turn.tools] == [(True, "small")]


@pytest.mark.parametrize("end", [50, 90])
def test_a_user_who_writes_while_the_agent_works_is_heard(end):
    spans = process("shop", 0, 60, asked, user="u") + process("shop", 10, end, lambda: reply(BRIEF), user="u")
    (session,) = read_sessions(spans, Notes())
    assert session.turns[1].signals & {"complaint", "correction"}


@pytest.mark.parametrize(
    ("message", "user"),
    [
        pytest.param("Add a dark mode to the settings page", None, id="a shadow that gets the same message"),
        pytest.param(BRIEF, "u", id="a stranger whose ids are alike"),
    ],
)
def test_another_agent_at_work_meanwhile_is_not_swallowed(message, user):
    spans = process("shop", 0, 60, asked) + process("other", 1, 50, lambda: explorer(message), user=user)
    assert [session.agent for session in read_sessions(spans, Notes())] == ["shop", "other"]


@pytest.mark.parametrize(("name", "end", "turns"), [("reply", 50, 2), ("steer", 11, 2), ("worker", 50, 1)])
def test_a_turn_that_names_the_user_during_a_tool_call(name, end, turns):
    def waiting():
        reply("Add a dark mode to the settings page", netlift.tool(lambda: None))

    def meanwhile():
        with netlift.turn(BRIEF, name=name):
            pass

    spans = process("shop", 0, 60, waiting, user="u") + process("shop", 10, end, meanwhile, user="u")
    assert len(read_sessions(spans, Notes())[0].turns) == turns
