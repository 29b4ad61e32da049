"""Which price a call gets."""

import random
import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime

import genai_prices
import pytest

from netlift_estimator._model.errors import InputError
from netlift_estimator._model.families import Families
from netlift_estimator._model.prices import Price, listed_cost
from netlift_estimator._model.session import ModelRequest, Session, Turn
from netlift_estimator._model.span import SECOND
from netlift_estimator._model.usage import Usage
from netlift_estimator._outcomes.cost import about_unpriced, cost_of, priced, unpriced_of

THEN = int(datetime(2026, 1, 1, tzinfo=UTC).timestamp()) * SECOND
MILLION = Usage(input=10**6)
ALIASES = {"prod": "gpt-4.1-mini", "gpt-4.1-nano": "cheap", "o1-2024-12-17": "o3"}
OURS = Families(ALIASES, prices={"ours-*": Price(3, 9), "gpt-4o": Price(1, 1)})


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "gpt-5.4", "o3", "deepseek-chat", "gemini-2.5-pro"])
def test_costs_are_the_librarys_at_every_size_and_time(model):
    rng = random.Random(model)
    for _ in range(30):
        usage = Usage(*(rng.randrange(90_000) for _ in Usage._fields))
        when = THEN // SECOND + rng.randrange(-300 * 86_400, 300 * 86_400)
        theirs = genai_prices.Usage(
            input_tokens=usage.given,
            output_tokens=usage.made,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write + usage.cache_write_1h,
            cache_write_1h_tokens=usage.cache_write_1h,
            output_reasoning_tokens=usage.reasoning,
        )
        price = genai_prices.calc_price(
            theirs, model, genai_request_timestamp=datetime.fromtimestamp(when, UTC)
        )
        assert listed_cost(model, usage, when * SECOND) == pytest.approx(float(price.total_price))


def test_prices_need_no_network_and_start_no_updater():
    program = """
import sys, threading
from netlift_estimator._model.prices import Usage, listed_cost
used = []
sys.addaudithook(lambda event, _: event.startswith("socket.") and used.append(event))
print([listed_cost(name, Usage(10**6), 0) for name in ("gpt-4.1", "odd")], used, threading.active_count())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert done.stdout == "[2.0, None] [] 1\n"


def session(*requests, tokens=None):
    one = Turn("t", THEN, THEN + SECOND, frozenset(), model="gpt-4.1", tokens=tokens, requests=requests)
    return priced(Session("shop", "s", [one]), OURS)


@pytest.mark.parametrize(
    ("asked", "responder", "dollars"),
    [
        (None, None, 2),
        ("gpt-3.5-turbo", "gpt-4.1-2025-04-14", 2),
        ("gpt-4.1", "somebody-elses", None),
        ("openai/gpt-4.1", None, 2),
        ("global.anthropic.claude-opus-4-5-20251101-v1:0", None, 5),
        ("ollama/gpt-oss-20b", None, None),
        ("deepseek-r1:8b", None, None),
        ("hosted_vllm/deepseek-r1", None, None),
        ("our-gateway/gpt-4.1", None, 2),
        ("prod", None, 0.4),
        ("prod", "prod", 0.4),
        ("gpt-4.1-nano", None, 0.1),
        ("o1", "o1-2024-12-17", 15),
        ("ours-7b", "/models/checkpoint", 3),
        ("gpt-4o", "gpt-4o-2024-08-06", 1),
        ("gpt-4o", "gpt-4o-mini", 0.15),
    ],
)
def test_a_call_is_priced_as_the_model_that_answered(asked, responder, dollars):
    assert cost_of(session(ModelRequest(THEN, THEN, asked, responder, usage=MILLION))) == pytest.approx(
        dollars
    )


def test_what_is_unknown_is_counted_with_its_cure():
    known, odd = (ModelRequest(THEN, THEN, name, usage=MILLION) for name in ("gpt-4.1", "odd"))
    sessions = [
        session(known),
        session(known, odd),
        session(known, ModelRequest(THEN, THEN, "gpt-4.1")),
        session(tokens=900),
    ]
    assert list(map(cost_of, sessions)) == [2, None, None, None]
    [said] = about_unpriced(Counter(("shop", unpriced_of(each)) for each in sessions))
    for part in ("3 of 4", "In 1, there is no price for 'odd'", "In 1, a call or", "In 1, a turn has only"):
        assert part in said
    assert not list(about_unpriced({("shop", unpriced_of(session())): 1}))


@pytest.mark.parametrize(
    "price",
    [
        "2",
        "{ input = 2 }",
        "{ input = -1, output = 1 }",
        "{ input = nan, output = 1 }",
        "{ input = 1, output = 1, cached = 1 }",
        "{ input = true, output = 1 }",
    ],
)
def test_a_bad_price_is_refused(tmp_path, price):
    (path := tmp_path / "models.toml").write_text(f"[models.prices]\nours = {price}\n")
    with pytest.raises(InputError, match="must look like"):
        Families.load(path)
