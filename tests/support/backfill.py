"""A simulated week through the real estimator and tuner, as the history of a real Prometheus."""

import math
import subprocess
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

from netlift_estimator._analysis import analyse
from netlift_estimator._analysis.stability import rank_stability
from netlift_estimator._gauges.samples import samples
from netlift_estimator._gauges.status import Status
from netlift_estimator._model.families import Families
from netlift_estimator._model.metric import Metric, given_as
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.session import Assignment, ModelRequest
from netlift_estimator._model.span import SECOND
from netlift_estimator._model.table import tables_of
from netlift_estimator._outcomes.metrics import NET_IMPROVEMENT
from netlift_estimator._pipeline.scores import Scores
from netlift_estimator._pipeline.scoring import scored_rows
from netlift_estimator._tuning.tuner import Start
from tests.support import arms
from tests.support.prometheus import running
from tests.support.shop import HORIZON, START, Shop, command, scored, session

STEP = 12 * 3600
RUNS = 14
END = START + RUNS * STEP
HOSTILE = '=1+1 <img src=x> "a"'
SUCCESS = {"large": 0.91, "medium": 0.73, "open-large": 0.71, "open-small": 0.58}
HARMED = 0.45
"""The success of large with the sixth of sessions whose plan is enterprise."""
PRICE = {"large": 0.2, "medium": 0.08, "open-large": 0.04, "open-small": 0.01}
"""Mean dollars for a session."""
SECONDS = {"large": 12, "medium": 6, "open-large": 8, "open-small": 3}
"""For a turn, give or take a tenth."""
REFUND = Metric(
    "refund", "refund", "level", "", given_as("outcome:refund"), group="team", unit="dollars", better="lower"
)
CSAT = Metric("csat", "csat", "level", "", given_as("outcome:csat"), group="team", unit="stars")
WAITING = 7
RARE = "trial"
BROKEN = "open-small"
"""Its commands fail in the last hour."""
_PER_RUN = 400
_CHANCES = dict.fromkeys(SUCCESS, 0.2475) | {RARE: 0.01}
_SLIPS = [("cat", "missing_file"), ("git", "git_state"), ("sed", "bad_flag")]


def _shop_session(shop, id):
    rng = shop.rng
    [model] = rng.choices(list(_CHANCES), list(_CHANCES.values()))
    assignments, lines = shop.variant(id)
    calls = [command("ls")]
    stuck = False
    if rng.random() < (0.07 if lines else 0.12):
        stuck = rng.random() >= 0.7
        calls += [command("python", "missing_command")] + [command("python3")] * (not stuck)
    if rng.random() < 0.15:
        program, kind = rng.choices(_SLIPS, [4, 2, 1])[0]
        calls += [command(program, kind)] + [command(program)] * (rng.random() < 0.8)
    if model == BROKEN and shop.now > END - 3600:
        calls = [command("bash", "syntax")] * 3
    plan = rng.choices(["free", "enterprise"], [5, 1])[0]
    chance = HARMED if (model, plan) == ("large", "enterprise") else SUCCESS.get(model, 0.7)
    succeeded = rng.random() < chance and not stuck
    reactions = ["confirm", "praise", "accept"] if succeeded else ["complaint", "correction"]
    one = session(
        id,
        shop.now,
        calls,
        rng.choice(reactions) if rng.random() < 0.75 else None,
        model=model,
        task_type=rng.choice(["coding", "debugging"]),
        assignments=assignments | {"model": Assignment(model, _CHANCES)},
        user=f"u{rng.randrange(3000)}",
        prompts={"system": shop.default},
        features={"plan": plan},
    )
    for at, turn in enumerate(one.turns):
        turn.start = one.start + at * 20 * SECOND
        turn.end = turn.start + round(SECONDS.get(model, 5) * rng.uniform(0.9, 1.1) * SECOND)
        cost = PRICE.get(model, 0.1) * rng.uniform(0.5, 1.5) / len(one.turns)
        turn.requests = (ModelRequest(turn.start, turn.end, model, cost=cost),)
    outcomes = {
        arms.RESOLVED.outcome: float(succeeded),
        REFUND.outcome: 0.0 if succeeded else rng.uniform(5, 15),
        CSAT.outcome: float(rng.choice([4, 5] if succeeded else [1, 2, 3])),
    }
    done = scored(one)
    return replace(done, row=replace(done.row, outcomes=done.row.outcomes | outcomes))


def _others(rng):
    def says():
        return rng.choice(["confirm", "complaint", None])

    for n in range(220):
        yield session(f"a{n}", END - 20_000 - n, [command("ls")], says(), agent="solo")
        yield session(f"b{n}", END - 600 - n, [command("ls")], says(), agent="young", model="ab"[n % 2])
        failed = [command(HOSTILE, "missing_command")]
        yield session(
            f"c{n}", END - 20_000 - n, failed, says(), agent=HOSTILE, model=[HOSTILE, "4.10"][n % 2]
        )


def _with_refunds_as_headline(report):
    """Adds the agent bot, whose small model refunds $3 less in all, but $6 more to enterprises."""

    def outcomes(draw, arm, features):
        mean = 10 if arm == "large" else 16 if features.get("plan") == "enterprise" else 4.75
        return {"score": draw.random() < 0.7, REFUND.outcome: mean + draw.uniform(-4, 4)}

    def plan(draw):
        return draw.choice([{"plan": "enterprise"}, {}, *[{"plan": "free"}] * 3])

    tables = tables_of(arms.sessions(3000, outcomes, features=plan))
    own = analyse(tables, metrics=[NET_IMPROVEMENT, REFUND], headline=REFUND.name, by=["plan"])
    joined = {
        name: getattr(report, name) + getattr(own, name) for name in ("estimates", "verdicts", "segments")
    }
    return replace(report, **joined)


def simulated_week(folder):
    """Each run's time and report."""
    shop = Shop(folder, None, seed=3)
    (folder / "models.toml").write_text("[models.open_weight]\nopen-large = true\nopen-small = true\n")
    families = Families.load(folder / "models.toml")
    before = None
    for run in range(1, RUNS + 1):
        shop.read_variants()
        # The last hour is busy enough to show a drop.
        moments = [START + STEP * (run - 1 + n / _PER_RUN) for n in range(_PER_RUN)]
        for shop.now in sorted(moments + [END - 3000 + 10 * n for n in range(200)] * (run == RUNS)):
            shop.sessions.append(_shop_session(shop, f"s{len(shop.sessions)}"))
        shop.now = START + run * STEP
        sessions = shop.sessions + [scored(one) for one in _others(shop.rng) if run == RUNS]
        rows = scored_rows(
            Scores.of(sessions),
            Notes(),
            horizon=timedelta(seconds=HORIZON),
            now=shop.now * SECOND,
            families=families,
        )
        if run == RUNS:
            rows = replace(rows, metrics=[*rows.metrics, arms.RESOLVED, REFUND, CSAT], by=["plan"])
        report = rows.report()
        report = replace(report, stability=rank_stability(before, report) if before else [])
        before = report = _with_refunds_as_headline(report) if run == RUNS else report
        experiments = shop.tuner.step(Scores.of(shop.sessions), rows.failures, shop.now, report.experiments)
        yield shop.now, replace(report, experiments=experiments, waiting_outcomes=WAITING)
        if run == 4:
            proposal = shop.tuner.statuses()[0].waiting
            shop.tuner.start(Start(lines=[proposal.line], cluster=proposal.cluster.id))


def _openmetrics(runs, scrapes):
    points = {}
    for moment, report in runs:
        # A second scrape, for rates.
        for scraped in (moment - 60, moment)[-scrapes:]:
            spans = round((scraped - START) / 2 + 2000 * math.sin(scraped / 9000)) + 2000
            for sample in samples(Status(report, scraped - 20, 1.5, 0, spans, 0, 60.0)):
                labels = sample.labels | {"job": "netlift", "instance": "netlift:9464"}
                escaped = {
                    name: text.replace("\\", "\\\\").replace('"', '\\"') for name, text in labels.items()
                }
                name = sample.gauge.name + "{" + ",".join(f'{k}="{v}"' for k, v in escaped.items() if v) + "}"
                points.setdefault(name, []).append(f"{name} {sample.value} {scraped}\n")
    return "".join(line for lines in points.values() for line in lines) + "# EOF\n"


@contextmanager
def backfilled(program, folder, runs, scrapes=2):
    (folder / "history.txt").write_text(_openmetrics(runs, scrapes))
    create = ["tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=1000h"]
    subprocess.run(
        [program("promtool"), *create, folder / "history.txt", folder / "tsdb"],
        check=True,
        capture_output=True,
    )
    with running(program("prometheus"), folder, {}) as prometheus:
        prometheus.at, prometheus.step, prometheus.length = END, STEP, RUNS * STEP
        yield prometheus
