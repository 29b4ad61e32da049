"""Simulated sessions that follow the published prompt variants, without spans, so that days take seconds."""

import json
import random
from dataclasses import replace
from datetime import timedelta
from operator import is_

from netlift._shared.draws import drawn
from netlift._shared.variants import parse_variants, period_at
from netlift_estimator._failures.clusters import clusters_of
from netlift_estimator._model.column import joined
from netlift_estimator._model.results import FailureCluster
from netlift_estimator._model.session import Assignment, Session, ToolCall, Turn
from netlift_estimator._model.span import SECOND
from netlift_estimator._pipeline.scored import Scored
from netlift_estimator._pipeline.scores import NO_SCORES, Scores
from netlift_estimator._tuning.store import HistoryStore
from netlift_estimator._tuning.tuner import Start, Tuner
from netlift_estimator._tuning.views import variants_document

START = 1_790_000_000
HORIZON = 7200


def tuner_in(folder, horizon=HORIZON, automatic=False, **options):
    return Tuner(HistoryStore(folder / "prompts"), horizon=horizon, lead=60, automatic=automatic, **options)


def cluster(**fields):
    blank = FailureCluster(
        "bot", "id", "shell", "Title", None, "model", None, None, 9, 9, 9, 3, None, None, "unknown", {}, ()
    )
    return replace(blank, **fields)


def command(program, kind=None, **fields):
    failure = (
        {"status": "error", "fault": "model", "kind": kind, "exit_code": 1} if kind else {"exit_code": 0}
    )
    return ToolCall("bash", 0, shell=True, program=program, **failure | fields)


def session(
    id, start=START, calls=(), says=None, *, agent="shop", model="m", task_type=None, text=None, **fields
):
    """One request, the agent's calls, and perhaps the user's reaction. A list of reactions gives tasks."""
    says, *later = says if isinstance(says, list) else [says]
    at, trace = round(start * SECOND), f"{random.Random(id).getrandbits(128):032x}"
    tools = [replace(call, start=at + n, model=model, trace_id=trace) for n, call in enumerate(calls)]
    common = {"model": model, "classifier": "1", "trace_id": trace}
    turns = [Turn(f"{id}/1", at, at + SECOND, frozenset(), task_type=task_type, tools=tools, **common)]
    if says:
        turns.append(Turn(f"{id}/2", at + 2 * SECOND, at + 3 * SECOND, frozenset({says}), text, **common))
    for signal in (signal for reaction in later for signal in ("new_task", reaction) if signal):
        begins = turns[-1].end + SECOND
        turns.append(Turn(f"{id}/{len(turns) + 1}", begins, begins + SECOND, frozenset({signal}), **common))
    assignments = {"model": Assignment(model)} | fields.pop("assignments", {})
    return Session(agent, id, turns, assignments, **fields)


def scored(one, horizon=HORIZON):
    return Scored.of(one, timedelta(seconds=horizon))


class Shop:
    """`behave(rng, lines)` gives a session's calls and reaction under a prompt with that wording."""

    def __init__(self, folder, behave, seed=0, **options):
        self.folder, self.behave, self.rng, self.options = folder, behave, random.Random(seed), options
        self.now, self.default, self.sessions = START, "hash", []
        self._known = [], NO_SCORES
        self.users, self.prefix = 3500, "s"
        self.restart()

    def restart(self, **options):
        self.tuner = tuner_in(self.folder, clock=lambda: self.now, **self.options | options)

    def variant(self, id):
        """The arm and the lines that netlift.prompt would give a session that starts now."""
        period = period_at(self._variants.get(("shop", "system", self.default), ()), self.now)
        if period is None:
            return {}, ()
        arm = drawn(period.shares, (period.id.rpartition("-")[0], id, str(self.rng.random())))
        logged = (
            Assignment(arm, period.shares, experiment=period.id)
            if len(period.shares) > 1
            else Assignment(arm)
        )
        return {"prompt.system": logged}, (*filter(None, [period.texts.get(arm)]), *period.additions[arm])

    def read_variants(self):
        self._variants = parse_variants(json.dumps(variants_document(self.tuner.store.read())).encode())

    def play(self, count, seconds_apart=30):
        self.read_variants()
        for _ in range(count):
            self.now += seconds_apart
            id = f"{self.prefix}{len(self.sessions)}"
            assignments, lines = self.variant(id)
            calls, says = self.behave(self.rng, lines)
            facts = {"prompts": {"system": self.default}, "user": f"u{self.rng.randrange(self.users)}"}
            self.sessions.append(scored(session(id, self.now, calls, says, assignments=assignments, **facts)))

    def run(self):
        known, scores = self._known
        if len(known) > len(self.sessions) or not all(map(is_, known, self.sessions)):
            known, scores = [], NO_SCORES
        scores = joined([scores, Scores.of(self.sessions[len(known) :])])
        self._known = list(self.sessions), scores
        return self.tuner.step(scores, clusters_of(scores.observed, {}), self.now)

    def start(self, line="Be careful.", **asked):
        if not self.sessions:
            self.play(200)
        self.run()
        return self.tuner.start(Start(lines=[line], **asked))

    def decided(self, step=500, most=21_000):
        """The first experiment, once it has ended or `most` sessions have been played."""
        while (first := self.run()[-1]).decision == "running" and len(self.sessions) < most:
            self.play(step)
        return first
