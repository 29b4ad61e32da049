"""Simulated traffic for the watches: two models, two tools with skewed times, and skewed costs."""

import random

from netlift_estimator._model.span import SECOND
from tests.support.troubled import MINUTE, chat, tool, turn


def traffic(start, minutes, per_minute, *, failing=0.02, slower=1, dearer=1, agent="shop", seed=None):
    """The changes are to `lookup` under `large`, and to the cost of `large`. Some users are far busier.

    Give a `seed` where `start` follows the clock.
    """
    rng = random.Random(f"0 {start if seed is None else seed} {agent}")
    for n in range(round(minutes * per_minute)):
        at, model = start + round((n + rng.random()) / per_minute * MINUTE), rng.choice(["large", "small"])
        user, changed = int(2000 * rng.random() ** 2), model == "large"
        # A user's habits show in all of their sessions.
        habit = random.Random(user).lognormvariate(0, 0.5)
        yield (first := turn(f"{start}-{n}", at, model, agent=agent, **{"user.id": f"u{user}"}))
        asked = chat(first, 0, model)
        asked.attributes["netlift.usage.cost"] = (
            0.02 * habit * rng.lognormvariate(0, 0.7) * (dearer if changed else 1)
        )
        yield asked
        for name in ("lookup", "refund"):
            hit = changed and name == "lookup"
            call = tool(first, 1, name, "environment" if rng.random() < (failing if hit else 0.02) else None)
            call.end = call.start + round(
                0.4 * habit * rng.lognormvariate(0, 0.6) * (slower if hit else 1) * SECOND
            )
            yield call
