"""A few days of varied sessions, and what a run makes of them."""

import random
import time
from dataclasses import replace

from netlift import attributes
from netlift_estimator._model.span import SECOND
from tests.service.traffic import said, turn


def varied(count, prefix="s", seed=0):
    """Two agents, with draws, features, commands that fail, captured text and votes from another service."""
    rng, spans = random.Random(seed), []
    for number in range(count):
        name, hours, model = f"{prefix}{number}", rng.uniform(3, 30), rng.choice(["large", "small"])
        # Or the watches would change with the minute, as their longest period is six hours.
        hours += 2 * (5.5 < hours < 6.5)
        own = {
            "user.id": f"u{rng.randrange(count)}",
            "netlift.arm.model": model,
            "gen_ai.request.model": model,
            f"{attributes.ARMS}model": ["large", "small"],
            f"{attributes.PROBABILITIES}model": [0.5, 0.5],
            f"{attributes.FEATURE}plan": rng.choice(["free", "paid", 3.0]),
        }
        for signals in ([], rng.choice([[], ["praise"], ["correction"]])):
            asked = said(turn(name, hours := hours - 0.01, f"agent{number % 2}", signals), "Use tabs")
            asked.attributes |= own
            ran = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": "bash",
                attributes.TOOL_KIND: "shell",
                attributes.EXIT_CODE: rng.choice([0, 0, 0, 127]),
            }
            call = replace(asked, span_id=rng.randbytes(8).hex(), parent_id=asked.span_id, attributes=ran)
            spans += [asked, replace(call, name="execute_tool bash", start=asked.start + SECOND // 2)]
        if rng.random() < 0.2:
            vote = turn(name, hours - 0.5, "web")
            spans.append(
                replace(vote, attributes={"session.id": name, attributes.FEEDBACK_SIGNAL: "complaint"})
            )
    return spans


def results(window):
    """All that a run gives, in a form that can be compared."""
    rows = window.refreshed(time.time_ns())
    return replace(rows, tables=[], whole=[], watches=[]), rows.settled, rows.young, rows.earlier
