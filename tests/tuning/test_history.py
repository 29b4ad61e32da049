"""What people and the scheduler do to a prompt, against a model that is only a stack of lines."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pytest

from netlift._shared.variants import parse_variants, period_at
from netlift_estimator._model.errors import InputError
from netlift_estimator._tuning.tuner import Change, Start
from netlift_estimator._tuning.views import variants_document
from tests.support.shop import Shop, command


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path, lambda rng, lines: ([], None))
    shop.play(20)
    shop.run()
    return shop


def published(shop):
    text = json.dumps(variants_document(shop.tuner.store.read())).encode()
    return parse_variants(text).get(("shop", "system", "hash"), ())


def served(shop):
    """The lines of each arm that a session can get once every change applies."""
    period = period_at(published(shop), shop.now + 60)
    return set(period.additions.values()) if period else {()}


def ever_served(shop):
    """To a session of any age."""
    return {line for period in published(shop) for lines in period.additions.values() for line in lines}


def act(shop, action, version=None, **more):
    return shop.tuner.act(action, Change(version=version, **more))


def accepted(request):
    try:
        request()
    except InputError:
        return False
    return True


@dataclass
class Model:
    """Each version adds one line, which is its own name."""

    made: int = 0
    stack: list = field(default_factory=list)
    testing: str | None = None
    watched: bool = False
    promoted_last: str | None = None
    withdrawn: set = field(default_factory=set)

    def start(self):
        if self.testing:
            return False
        self.made += 1
        self.testing, self.watched = f"v{self.made}", False
        return True

    def promote(self, name):
        if name == self.testing:
            self.stack.append(name)
            self.testing, self.watched, self.promoted_last = None, True, name
        return name in self.stack

    def stop(self, name):
        if name == self.testing or (self.watched and name == self.stack[-1]):
            self.testing, self.watched = None, False
        return True

    def rollback(self, name):
        if name in self.stack:
            if self.testing or name != self.stack[-1]:
                return False
            self.stack.pop()
            self.watched = False
        self.testing = None if name == self.testing else self.testing
        self.withdrawn.add(name)
        return True

    def served(self):
        lines = tuple(self.stack)
        return {lines, (*lines, self.testing) if self.testing else lines[:-1] if self.watched else lines}


def harm(shop):
    """Sessions in which the longer of two prompts breaks every command, and a run."""
    shop.now += 60
    longest = max(served(shop), key=len)
    shop.behave = lambda rng, lines: ([command("ls", "syntax" if lines == longest else None)] * 5, None)
    shop.play(60, seconds_apart=1)
    shop.run()


@pytest.mark.parametrize("seed", range(12))
def test_any_sequence_of_orders_repeats_and_restarts_serves_what_the_model_does(shop, seed):
    rng, model = random.Random(seed), Model()
    for _ in range(60):
        action = rng.choice(["start", "start", "promote", "promote", "stop", "rollback", "rollback", "other"])
        if action == "start" or not model.made:
            start = Start(lines=[f"v{model.made + 1}"])
            assert accepted(lambda: shop.tuner.start(start)) == model.start()  # noqa: B023
        elif action != "other":
            newest = f"v{model.made}"
            name = rng.choice([newest, f"v{rng.randint(1, model.made)}", *model.stack[-1:]])
            order = Change(version=name)
            if unnamed := rng.random() < 0.4:
                current = action == "rollback" and rng.random() < 0.5
                name, order = model.promoted_last if current else newest, Change(current=current)
            # An order without a version may be refused. If it is taken, it must mean `name`.
            if (taken := accepted(lambda: shop.tuner.act(action, order))) or not unnamed:  # noqa: B023
                assert getattr(model, action)(name) == taken
            before = shop.tuner.store.read()
            assert accepted(lambda: shop.tuner.act(action, order)) == (taken and not unnamed)  # noqa: B023
            assert shop.tuner.store.read() == before
        elif model.testing and rng.random() < 0.5:
            harm(shop)
            model.rollback(model.testing)
        else:
            shop.restart()
            shop.run()
        shop.now += rng.choice([0, 1, 100])
        assert served(shop) == model.served()
        assert not ever_served(shop) & model.withdrawn
        assert shop.tuner.statuses()[0].lines == model.stack


def test_rolling_back_a_stopped_challenger_revives_no_withdrawn_line(shop):
    shop.start("Harmful.")
    act(shop, "promote")
    shop.start("Second.")
    act(shop, "stop")
    act(shop, "rollback", current=True)
    assert not ever_served(shop)
    assert act(shop, "rollback").done == "Withdrew v2. The current version is the default."
    shop.start("Third.")
    assert ever_served(shop) == {"Third."}


@pytest.mark.parametrize(("order", "taken"), [({"current": True}, 1), ({}, 1), ({"version": "v2"}, 4)])
def test_rollbacks_at_once_withdraw_one_version(shop, order, taken):
    for line in ("Good.", "Bad."):
        shop.start(line)
        act(shop, "promote")
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(lambda _: accepted(lambda: act(shop, "rollback", **order)), range(4))) == taken
    assert served(shop) == {("Good.",)}
    assert act(shop, "rollback", "v1").lost == ["Good.", "Bad."]


def test_a_repeated_start_adds_no_line_twice(shop):
    shop.start("One.")
    with pytest.raises(InputError, match="still running"):
        shop.start("One.")
    act(shop, "promote")
    with pytest.raises(InputError, match="says this already"):
        shop.start("One.")


def test_refusals_name_the_way_on(shop):
    shop.start("One.")
    with pytest.raises(InputError, match="Its newest is v1"):
        act(shop, "rollback", "1")
    act(shop, "promote")
    act(shop, "stop")
    with pytest.raises(InputError, match="To withdraw v1, which is promoted, name it"):
        act(shop, "rollback")
    shop.start("Two.")
    with pytest.raises(InputError, match="Roll v2 back first"):
        act(shop, "rollback", "v1")


def test_a_repeat_does_not_hit_the_version_that_the_service_started_meanwhile(shop):
    shop.start("Bad.")
    shop.behave = lambda rng, lines: ([command("python", "missing_command"), command("python3")], None)
    shop.play(30)
    shop.restart(automatic=True)
    act(shop, "rollback")
    assert (shop.run()[0].challenger, shop.run()[0].decision) == ("v2", "running")
    for action in ("rollback", "promote", "stop"):
        with pytest.raises(InputError, match="name the one that you mean"):
            act(shop, action)


def test_a_rollback_takes_its_line_from_an_earlier_try_too(shop):
    shop.tuner.start(Start(lines=["A"], share=0.1))
    shop.now += 600
    act(shop, "stop", "v1")
    shop.tuner.start(Start(lines=["A"]))
    act(shop, "rollback", "v2")
    assert ever_served(shop) == set()
