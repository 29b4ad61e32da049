"""What is deleted when, under clocks that are right and wrong."""

import json
import time
from datetime import timedelta

import pytest

from netlift_estimator._backends.clickhouse.rows import rows_from_spans
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.span import DAY, SECOND
from netlift_estimator._service import Service, Settings
from netlift_estimator._service.configuration import load_settings
from netlift_estimator._service.window import Window
from netlift_estimator._store.clock import PACE, Clock
from netlift_estimator._store.folder import opened_ledger, opened_store
from netlift_estimator._store.keeping import Keeper
from netlift_estimator._tuning.tuner import Change
from tests.service.traffic import FREE_PORTS, HOUR, encoded, post, said, session_ids, turn
from tests.store.released import unpack_format_1
from tests.support.command import netlift
from tests.support.shop import Shop

YEAR = 365 * DAY


class Machine:
    """A service on a machine whose clock the test sets."""

    def __init__(self, folder, ledger, store):
        self.folder, self.ledger, self.store = folder, ledger, store
        self.wall, self.elapsed = time.time_ns(), 0
        self.restart()

    def restart(self):
        self.clock = Clock(self.ledger.settled_time(), lambda: self.wall, lambda: self.elapsed)
        self.window = Window(self.store, Keeper(self.folder, self.ledger, self.store, self.clock), Settings())

    def receive(self, *spans):
        self.store.insert([rows_from_spans(spans)], self.clock.stamp())

    def run(self, after=60 * SECOND):
        """The sessions in the figures, the texts of those in the ledger, and the spans."""
        self.wall += after
        self.elapsed += after
        rows = self.window.refreshed(self.clock.now())
        texts = [session.turns[0].text for session in self.ledger.sessions()]
        return len(rows.settled), texts, len(list(self.store.spans()))


@pytest.fixture
def machine(tmp_path):
    with opened_ledger(tmp_path) as ledger, opened_store(tmp_path) as store:
        yield Machine(tmp_path, ledger, store)


WHOLE = (1, ["private"], 1)


def test_text_and_spans_expire_and_then_sessions(machine):
    machine.receive(said(turn("s"), "private"))
    found = [machine.run(days * DAY) for days in (0, 29, 3, 367, 2)]
    assert found == [WHOLE, (0, ["private"], 1), (0, [None], 0), (0, [None], 0), (0, [], 0)]


def test_an_imports_retention_counts_from_its_arrival(machine):
    machine.receive(said(turn("s", 24 * 900), "private"))
    kept = (0, ["private"], 1)
    assert machine.run() == kept
    machine.restart()
    # A reading afresh, as after an upgrade, is no new arrival.
    machine.ledger._db.execute("DELETE FROM position")
    assert [machine.run(days * DAY) for days in (29, 3, 369)] == [kept, (0, [None], 0), (0, [], 0)]


def test_a_session_dated_far_ahead_expires_like_any_other(machine):
    machine.receive(said(turn("s", -24 * 9000), "private"))
    assert [machine.run(days * DAY)[1:] for days in (0, 32, 369)] == [(["private"], 1), ([None], 0), ([], 0)]


@pytest.mark.parametrize("step", [2 * YEAR, -2 * YEAR, 40 * DAY])
def test_a_passing_step_of_the_clock_changes_no_run(machine, step, caplog):
    machine.receive(said(turn("s"), "private"))
    assert machine.run() == WHOLE
    machine.wall += step
    assert [machine.run() for _ in range(2)] == [WHOLE] * 2
    machine.wall -= step
    assert machine.run() == WHOLE
    assert caplog.text.count("The clock has stepped") == 1


@pytest.mark.parametrize("step", [2 * YEAR, -2 * YEAR])
@pytest.mark.parametrize("restarts", [False, True])
def test_a_day_under_a_wrong_clock_deletes_nothing_and_misses_nothing(machine, step, restarts):
    machine.receive(said(turn("before", 4), "one"))
    machine.run()
    machine.wall += step
    for _ in range(3):
        if restarts:
            machine.restart()
        machine.run(8 * HOUR)
    machine.receive(said(turn("during"), "two"))
    machine.run()
    machine.wall -= step
    assert machine.run() == (2, ["one", "two"], 2)
    # And nothing that arrived meanwhile is kept for years.
    machine.run(15 * DAY)
    assert machine.run(33 * DAY) == (0, [None, None], 0)


@pytest.mark.parametrize("traffic", [False, True])
def test_a_first_start_under_a_clock_that_is_ahead_is_soon_forgotten(machine, traffic):
    machine.wall += 2 * YEAR
    machine.restart()
    machine.window.keeper.forgotten.add(["u"], machine.clock.now(), [])
    if traffic:
        machine.receive(turn("s"))
    machine.run()
    machine.wall -= 2 * YEAR
    machine.restart()
    machine.run()
    assert machine.clock.stamp() == machine.wall
    later = turn("later", -1)
    later.attributes["user.id"] = "u"
    assert machine.window.keeper.forgotten.without([later]) == [later]


def test_deletion_catches_up_after_a_long_stop(machine):
    machine.receive(said(turn("s"), "private"))
    machine.run()
    machine.wall += 60 * DAY
    machine.restart()
    assert machine.run()[1:] == (["private"], 1)
    assert machine.run(60 * DAY // PACE)[1:] == ([None], 0)


def test_a_change_of_prompt_under_a_clock_that_was_ahead_holds_up_no_later_one(tmp_path):
    shop = Shop(tmp_path, lambda *_: ((), ()))
    shop.play(200)
    shop.now += YEAR / SECOND
    shop.start()
    shop.now -= YEAR / SECOND
    shop.tuner.act("promote", Change())
    [prompt] = shop.tuner.store.read().prompts
    assert prompt.periods[-1].begins < shop.now + 3600


def started(folder, **flags):
    with Service(load_settings(data=folder, **FREE_PORTS, **flags)) as service:
        return service.settings


def days(settings):
    return settings.window.days, settings.retention.days, settings.session_retention.days


def test_a_folder_keeps_its_settings_and_retention_shortens_only_on_request(tmp_path):
    assert days(started(tmp_path, window="90d", session_retention="800d", horizon="5m")) == (90, 92, 800)
    bare = started(tmp_path)
    assert (days(bare), bare.horizon) == ((90, 92, 800), timedelta(minutes=5))
    assert days(started(tmp_path, window="7d")) == (7, 92, 800)
    assert days(started(tmp_path, retention="10d")) == days(started(tmp_path)) == (7, 10, 800)
    assert days(started(tmp_path, window="60d")) == (60, 62, 800)
    with pytest.raises(InputError, match=r"--retention must be at least the --window that \S+ keeps"):
        started(tmp_path, retention="10d")


def test_a_folder_of_format_1_keeps_as_much_as_it_holds(tmp_path):
    folder = unpack_format_1(tmp_path)
    (folder / "netlift.json").write_text('{"format": 1, "horizon_seconds": 0, "window_seconds": 86400}')
    with opened_store(folder) as store:
        newest = max(span.start for span in store.spans())
        store.insert([rows_from_spans([turn("old")])], newest - 200 * DAY)
    assert started(folder).retention.days in (200, 201)


def test_a_folder_is_reported_as_its_service_reports_it(tmp_path):
    data, models = tmp_path / "data", tmp_path / "models.toml"
    models.write_text('[models.aliases]\n"large" = "renamed"\n')
    complaint = said(turn("s", 2.9), "That is wrong, you broke it.")
    with Service(load_settings(data=data, models=models, classifier="builtin", **FREE_PORTS)) as service:
        service.refresh()
        post(service, encoded(turn("s"), complaint))
    models.unlink()
    read = json.loads(netlift("report", data, "--format", "json").stdout)
    with Service(load_settings(data=data, **FREE_PORTS)) as service:
        assert session_ids(service) == ["s"]
        served = json.loads(netlift("report", service.url, "--format", "json").stdout)
    assert read["estimates"] == served["estimates"]
    assert {each["arm"] for each in read["estimates"]} == {"renamed"}
    assert started(data, classifier="none").classifier == "none"
    assert started(data).classifier is None


def test_reading_a_folder_runs_no_code_that_it_names(tmp_path):
    with Service(load_settings(data=tmp_path, **FREE_PORTS)) as service:
        service.refresh()
        post(service, encoded(turn("s")))
    manifest = json.loads((tmp_path / "netlift.json").read_text())
    (tmp_path / "netlift.json").write_text(json.dumps(manifest | {"classifier": "this:s"}))
    done = netlift("sessions", tmp_path)
    assert "Zen" not in done.stdout
    assert "without --classifier this:s" in done.stderr
