"""A support agent's traffic as spans, in any environment, release and test."""

import random
import time

from netlift_estimator._model.span import DAY, SECOND, Span
from tests.service.traffic import encoded, get, post

ARMS = ("large", "small")


def conversation(id, days_ago, arm, pleased, *, agent="shop", resource=None, drawn=True, **attributes):
    """A request and the user's reaction. Keywords are attributes, with `_` for each dot."""
    start = time.time_ns() - int(days_ago * DAY)
    known = {
        "gen_ai.operation.name": "invoke_agent",
        "session.id": id,
        "user.id": f"user of {id}",
        "netlift.arm.model": arm,
        "netlift.classifier.version": "1",
        **({"netlift.arms.model": list(ARMS), "netlift.probabilities.model": [0.5, 0.5]} if drawn else {}),
        **{name.replace("_", "."): value for name, value in attributes.items() if value},
    }
    return [
        Span(
            agent,
            random.randbytes(16).hex(),
            random.randbytes(8).hex(),
            "",
            "invoke_agent reply",
            start + 2 * at * SECOND,
            start + (2 * at + 1) * SECOND,
            known | {"netlift.signals": signals},
            resource=resource or {},
        )
        for at, signals in enumerate([[], ["confirm" if pleased else "complaint"]])
    ]


def traffic(name, count, large, small, days=(0.2, 5), *, environment=None, release=None, test=None, **more):
    """`large` and `small` are each arm's chance to please."""
    rng, spans = random.Random(name), []
    named = {"deployment.environment.name": environment, "service.version": release}
    resource = {key: value for key, value in named.items() if value}
    for at in range(count):
        arm = rng.choice(ARMS)
        pleased = rng.random() < (large if arm == "large" else small)
        spans += conversation(
            f"{name}{at}",
            rng.uniform(*days),
            arm,
            pleased,
            resource=resource,
            netlift_experiment_model=test,
            **more,
        )
    return spans


def send(service, *batches):
    for spans in batches:
        assert post(service, encoded(*spans)).status_code == 200


def estimates(service, query=""):
    answer = get(service, f"/api/v1/estimates?fresh=true&{query}")
    assert answer.status_code == 200, answer.text
    return answer.json()


def effect(report, arm="large"):
    """The headline of net improvement."""
    wanted = ("net_improvement", "all", True, arm)
    [found] = [
        each
        for each in report["estimates"]
        if (each["metric"], each["task_type"], each["headline"], each["arm"]) == wanted
    ]
    return found
