"""Experiments in a running service: the scheduler's step, and what people ask for."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial

from msgspec import Struct, field
from msgspec.structs import replace

from netlift._shared.variants import DEFAULT, version_of
from netlift_estimator._model.deployment import PRODUCTION
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.experiment import ExperimentStatus
from netlift_estimator._model.results import FailureCluster
from netlift_estimator._outcomes.outcome_model import SCORE_VERSION
from netlift_estimator._pipeline.scores import Scores
from netlift_estimator._pipeline.scoring import Rows
from netlift_estimator._stats.race import share_of_all
from netlift_estimator._tuning import changes, orders, rollouts, tests
from netlift_estimator._tuning.changes import Moment, Order
from netlift_estimator._tuning.defaults import watch_default
from netlift_estimator._tuning.guarding import guard
from netlift_estimator._tuning.history import FAILED_TASKS, History, Prompt, Trial, Version
from netlift_estimator._tuning.judging import judge
from netlift_estimator._tuning.notices import announcing
from netlift_estimator._tuning.proposals import MOST_ADDED, Proposal, idea_of, length, propose
from netlift_estimator._tuning.store import HistoryStore
from netlift_estimator._tuning.traffic import QUIET, TargetForecast, Usage, usages
from netlift_estimator._tuning.views import Changed, PromptStatus, experiment_statuses, prompt_status

SHARES = (0.05, 0.95)
MAIN_PROMPT = "system"
"""The one that automatic mode varies, if an agent has several."""
HOLDBACK_FIRST = 2000
"""Sessions that a holdback counts before automatic mode starts another experiment."""
FEWEST_AUTOMATIC = 10
"""Sessions with a failure, before automatic mode acts on it."""


class Choice(Order, frozen=True):
    """The agent and the name may be left out where only one prompt fits."""

    name: str | None = None


class Candidate(Struct, frozen=True, forbid_unknown_fields=True):
    lines: list[str] = field(default_factory=list)
    text: str | None = None
    """A whole prompt, which the lines then follow."""


class Change(Choice, frozen=True):
    version: str | None = None
    current: bool = False
    """For a rollback without a version: the one last promoted, and not the newest."""


class Start(Choice, frozen=True):
    lines: list[str] = field(default_factory=list)
    """Those of one candidate."""
    candidates: list[Candidate] = field(default_factory=list)
    """Further ones, which race."""
    cluster: str | None = None
    share: float | None = None
    """Of all candidates together."""
    again: bool = False
    """Even if it has lost before."""

    @property
    def challengers(self) -> list[Candidate]:
        return [*[Candidate(self.lines)] * (bool(self.lines) or not self.candidates), *self.candidates]


@dataclass(frozen=True, slots=True)
class Started:
    prompt: PromptStatus
    forecast: TargetForecast
    horizon: float
    these_users_only: bool


class Tuner:
    def __init__(
        self,
        store: HistoryStore,
        *,
        horizon: float,
        lead: float,
        automatic: bool,
        window: float = math.inf,
        clock: Callable[[], float] = time.time,
        send_soon: Callable[[], None] | None = None,
        score: str = SCORE_VERSION,
    ) -> None:
        """`send_soon` wakes the webhook, if there is one."""
        self._clock, self._window, self._score = clock, window, score
        self._changing = partial(announcing, store, send_soon)
        self.store = store
        self._horizon = horizon
        self._lead = lead
        self._automatic = automatic
        self._usages: dict[tuple[str, str], Usage] = {}
        self._failures: Sequence[FailureCluster] = ()
        self._lotteries: Callable[[], rollouts.Lotteries] = dict
        """Of the latest run. Only an order needs them, so no run works them out."""

    def step(
        self,
        sessions: Scores,
        failures: Sequence[FailureCluster],
        now: float,
        found: Sequence[ExperimentStatus] = (),
        environments: Mapping[str, str | None] | None = None,
    ) -> list[ExperimentStatus]:
        """`sessions` were read at `now`, and are in order of their start. `found` are their tests."""
        self._usages, self._failures = usages(sessions, environments or {}), failures
        if not (self._usages or found or (history := self.store.read()).tests):
            return experiment_statuses(history)
        with self._changing() as history:
            tests.enter(history, found, now, self._window)
            at = self._scheduled(now)
            for prompt in history.prompts:
                if usage := self._usages.get((prompt.agent, prompt.name)):
                    self._judge(prompt, usage, at)
                    if not _is_of_production_elsewhere(prompt, usage):
                        watch_default(prompt, _live(history, usage), usage, now)
            for usage in self._usages.values() if self._automatic else ():
                self._start_unasked(history, usage, at)
            return experiment_statuses(history, found)

    def statuses(self) -> list[PromptStatus]:
        history = self.store.read()
        live = [_live(history, usage) for usage in self._usages.values()]
        return [
            *(prompt_status(history, prompt, self._waiting(history, prompt)) for prompt in live),
            *(prompt_status(history, prompt) for prompt in history.prompts if prompt not in live),
        ]

    def start(self, asked: Start) -> Started:
        if asked.share is not None and not SHARES[0] <= asked.share <= SHARES[1]:
            raise InputError(f"The challenger's share must be from {SHARES[0]} to {SHARES[1]}.")
        usage = self._usages[_only(list(self._usages), asked)]
        with self._changing(at := self._moment(asked)) as history:
            texts = (each.text for each in history.losers(usage.agent) if each.text)
            lost = set(map(idea_of, [*history.lost_lines(usage.agent), *texts]))
            for each in asked.challengers if not asked.again else ():
                if (said := [each.text] if each.text else each.lines) and lost.issuperset(map(idea_of, said)):
                    subject = "One of these" if len(asked.challengers) > 1 else "This"
                    raise InputError(
                        f"{subject} has been tried, and it lost. Add --again to try it once more."
                    )
            prompt = self._start(history, usage, asked, at)
            forecast = usage.forecast(
                replace(prompt.trials[-1], share=sum(each.share for each in prompt.racing)), at.now
            )
            return Started(prompt_status(history, prompt), forecast, self._horizon, usage.has_few_users)

    def act(self, action: orders.Action, asked: Change) -> Changed:
        with self._changing(at := self._moment(asked)) as history:
            if not history.prompts:
                raise InputError("No experiment has been started. `netlift tune start` starts one.")
            key = _only(list(dict.fromkeys((each.agent, each.name) for each in history.prompts)), asked)
            prompts = [each for each in history.prompts if (each.agent, each.name) == key]
            left = (each for each in prompts if each.loss and each.loss.ended is None)
            if action == "promote" and (
                old := next((each for each in left if each.current == asked.version), None)
            ):
                prompt, done = self._carry_over(history, old, at)
            else:
                prompt, done = orders.carry_out(prompts, action, asked.version, at, current=asked.current)
            status = prompt_status(history, prompt)
            return Changed(**{each.name: getattr(status, each.name) for each in fields(status)}, done=done)

    def order_rollout(self, action: rollouts.Action, asked: rollouts.RolloutOrder) -> rollouts.Ordered:
        with self._changing(at := self._moment(asked)) as history:
            return rollouts.carry_out(history, action, asked, self._lotteries(), at)

    def guard_ramps(self, rows: Rows, sessions: Scores, now: float) -> None:
        """Before `step`, and with its sessions."""
        self._lotteries = partial(rollouts.lotteries, sessions, rows.environments)
        if any(each.running for each in self.store.read_lately().rollouts):
            with self._changing() as history:
                at = self._scheduled(now)
                for rollout in history.rollouts:
                    guard(history, rollout, rows, sessions, at)

    def _scheduled(self, now: float) -> Moment:
        """A run can take minutes, and the lead counts from its end."""
        return Moment(now, "scheduler", self._lead + max(0, self._clock() - now), self._score)

    def _moment(self, asked: Order) -> Moment:
        return Moment(self._clock(), "person", self._lead, self._score, asked.who or "a person", asked.why)

    def _carry_over(self, history: History, old: Prompt, at: Moment) -> tuple[Prompt, str]:
        if (usage := self._usages.get((old.agent, old.name))) is None:
            raise InputError("No session in the window shows which default is in use.")
        prompt = self._start(
            history, usage, Start(candidates=[Candidate(old.lines(old.current), old.text(old.current))]), at
        )
        changes.promote(
            prompt,
            prompt.trials[-1],
            f"It carries {old.current} over from an earlier default, on request.",
            at,
        )
        watch_default(old, prompt, usage, at.now)
        return prompt, f"Carried {old.current} over to the new default, as {prompt.current}."

    def _judge(self, prompt: Prompt, usage: Usage, at: Moment) -> None:
        try:
            judge(prompt, usage, self._horizon, at)
        except InputError as error:
            # The other prompts' experiments go on.
            for trial in prompt.racing:
                trial.reason = f"It cannot be decided. {error}"

    def _start(self, history: History, usage: Usage, asked: Start, at: Moment) -> Prompt:
        titles = {each.id: each.title for each in self._failures if each.agent == usage.agent}
        if asked.cluster is not None and asked.cluster not in titles:
            raise InputError(
                f"{usage.agent} has no failure {asked.cluster}. `netlift failures` lists the ids."
            )
        target = titles[asked.cluster] if asked.cluster else FAILED_TASKS
        classifier = usage.classifiers.most_common()[0][0]
        prompt = _live(history, usage)
        # Versions of all defaults share a leaderboard, so no two may have one name.
        first = 1 + sum(len(each.versions) for each in history.namesakes(prompt))
        versions = [
            Version(f"v{number}", prompt.current, each.lines, each.text)
            for number, each in enumerate(asked.challengers, first)
        ]
        if any(
            each.text and version_of(each.text) == prompt.default and prompt.current == DEFAULT
            for each in versions
        ):
            raise InputError("One of these is the default itself, which is in the experiment already.")
        share = asked.share or share_of_all(len(versions))
        draft = Trial("", "", share, at.by, self._horizon, classifier, asked.cluster, target, id="", begins=0)
        draft.by_session, draft.environment = usage.has_few_users, usage.environment
        changes.start(prompt, versions, draft, at)
        if prompt not in history.prompts:
            history.prompts.append(prompt)
        return prompt

    def _waiting(self, history: History, prompt: Prompt, *, automatic: bool = False) -> Proposal | None:
        if prompt.running and not prompt.running.holdback:
            return None
        lines = prompt.lines(prompt.current)
        # A person who stopped an idea does not want it back at the next run.
        tried = [line for version in prompt.versions for line in version.added] if automatic else []
        found = propose(
            (each for each in self._failures if each.agent == prompt.agent),
            # What won under an earlier default has most likely been moved into this one.
            prompt="\n".join(
                line for each in history.namesakes(prompt) for line in each.wording(each.current)
            ),
            lost=history.lost_lines(prompt.agent) + tried,
            room=MOST_ADDED - length(lines),
            most=10 if automatic else 1,
        )
        fit = (
            one
            for one in found
            if not automatic or (one.automatic and one.cluster.sessions >= FEWEST_AUTOMATIC)
        )
        return next(fit, None)

    def _start_unasked(self, history: History, usage: Usage, at: Moment) -> None:
        names = [name for agent, name in self._usages if agent == usage.agent]
        if (len(names) > 1 and usage.name != MAIN_PROMPT) or not (usage.agent and usage.name):
            return
        # An idle service may know only a default that is out of use.
        if usage.latest < at.now - QUIET:
            return
        running = [each.running for each in history.prompts if each.agent == usage.agent and each.running]
        if any(not trial.holdback or trial.sessions < HOLDBACK_FIRST for trial in running):
            return
        if proposal := self._waiting(history, _live(history, usage), automatic=True):
            self._start(history, usage, Start(lines=[proposal.line], cluster=proposal.cluster.id), at)


def _is_of_production_elsewhere(prompt: Prompt, usage: Usage) -> bool:
    return usage.environment != PRODUCTION and any(
        each.environment == PRODUCTION for each in prompt.trials[-1:]
    )


def _live(history: History, usage: Usage) -> Prompt:
    """The history of the default that most of the latest sessions had. It may not be stored yet."""
    key = usage.agent, usage.name, usage.defaults.most_common()[0][0]
    return next(
        (each for each in history.prompts if (each.agent, each.name, each.default) == key), Prompt(*key)
    )


def _only(known: list[tuple[str, str]], asked: Choice) -> tuple[str, str]:
    if not known:
        raise InputError("No session in the window has called netlift.prompt(), so there is nothing to vary.")
    fitting = [
        (agent, name) for agent, name in known if asked.agent in (None, agent) and asked.name in (None, name)
    ]
    if len(fitting) != 1:
        choices = "; ".join(f"--agent {agent} --name {name}" for agent, name in sorted(known)[:10])
        raise InputError(f"Choose one prompt: {choices}.")
    return fitting[0]
