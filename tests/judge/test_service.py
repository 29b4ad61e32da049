"""The judge and the labels in a running service."""

import json
import time

import httpx
import pytest

from netlift_estimator._model.errors import InputError
from netlift_estimator._service import Service
from netlift_estimator._store.ratings import RatingStore
from tests.judge.shop import chats, rightly
from tests.service.traffic import encoded, said, settings_for
from tests.support.language_model import endpoint, rating
from tests.support.pages import Page, viewing
from tests.support.troubled import ago, turn

READ, WRITE = "r" * 20, "w" * 20


def send(service, count):
    spans = [
        said(turn(f"secret-id-{n}", ago(200 + n), "big-model"), f"I am big-model's user {n}")
        for n in range(count)
    ]
    headers = {"content-type": "application/x-protobuf", "authorization": f"Bearer {WRITE}"}
    httpx.post(
        f"{service.otlp_http_url}/v1/traces", content=encoded(*spans), headers=headers, trust_env=False
    )
    service.refresh()


def stored(folder, rater):
    return [own[rater] for own in RatingStore(folder / "ratings.sqlite").in_use().values() if rater in own]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_the_daily_limit_outlasts_a_restart(tmp_path):
    with endpoint(rating("failed", "It <b>broke</b>.")) as (url, asked):
        settings = settings_for(tmp_path, judge_endpoint=url, judge_model="m", judge_limit=4)
        with Service(settings) as service:
            send(service, 10)
            until(lambda: len(stored(settings.data, "judge")) == 4)
        with Service(settings) as service:
            assert [(each.better, each.sessions) for each in service.refresh().agreements] == [("judge", 4)]
            page = Page(f"{service.url}/sessions/{stored(settings.data, 'judge')[0].subject.id}")
    assert (len(asked), {each.chance for each in stored(settings.data, "judge")}) == (4, {0.4})
    assert "The judge says: failed It <b>broke</b>." in page.text


def test_a_silent_judge_holds_up_no_run_and_no_stop(tmp_path):
    with (
        endpoint(None) as (url, asked),
        Service(settings := settings_for(tmp_path, judge_endpoint=url, judge_model="m")) as service,
    ):
        send(service, 3)
        until(lambda: asked)
        assert service.refresh().coverage[0].sessions == 3
    assert RatingStore(settings.data / "ratings.sqlite").in_use() == {}


def test_the_report_says_why_nothing_is_judged(tmp_path):
    with (
        endpoint((401, "")) as (url, _),
        Service(settings_for(tmp_path, judge_endpoint=url, judge_model="m")) as service,
    ):
        send(service, 3)
        until(
            lambda: any("judge's endpoint answered HTTP 401" in each for each in service.refresh().warnings)
        )


@pytest.mark.parametrize(
    "given",
    [
        {"judge_model": "m"},
        {"judge_model": "m", "judge_endpoint": "http://judge.invalid", "labels_only": True},
    ],
)
def test_a_judge_that_cannot_work_is_refused(tmp_path, given):
    with pytest.raises(InputError, match="A judge needs"):
        settings_for(tmp_path, **given)


def test_ratings_are_backed_up_and_forgotten(tmp_path, command):
    with endpoint(
        lambda each: rating("failed", "Quoth " + json.loads(each.data.split("\n")[0])["user"][-6:])
    ) as (url, _):
        with Service(
            settings := settings_for(tmp_path / "data", judge_endpoint=url, judge_model="m")
        ) as service:
            send(service, 3)
            until(lambda: len(stored(settings.data, "judge")) == 3)
        command("backup", settings.data, tmp_path / "all.zip")
        command("restore", tmp_path / "all.zip", tmp_path / "again")
        assert stored(tmp_path / "again", "judge") == stored(settings.data, "judge")
        assert command("forget", settings.data, "--session", "secret-id-1", "--yes").code == 0
    left = (settings.data / "ratings.sqlite").read_bytes()
    assert [each in left for each in (b"secret-id-1", b"Quoth user 1", b"Quoth user 2")] == [
        False,
        False,
        True,
    ]


def test_a_reason_expires_with_the_text(tmp_path):
    with (
        endpoint(rating("failed", "Quoth")) as (url, _),
        Service(settings := settings_for(tmp_path, judge_endpoint=url, judge_model="m")) as service,
    ):
        send(service, 1)
        until(lambda: stored(settings.data, "judge"))
    (store := RatingStore(settings.data / "ratings.sqlite")).expire(
        sessions_before=0, text_before=time.time_ns()
    )
    assert (stored(settings.data, "judge")[0].score, b"Quoth" in store.path.read_bytes()) == (0, False)
    store.expire(sessions_before=time.time_ns(), text_before=0)
    assert store.in_use() == {}


def fields(page):
    """Of its first form."""
    return {each["name"]: each.get("value") for tag, each in reversed(page.tags) if tag == "input"}


def test_labels_need_the_write_token_and_our_own_form(tmp_path):
    with Service(settings := settings_for(tmp_path, read_token=READ, write_token=WRITE)) as service:
        send(service, 4)
        url, auth = f"{service.url}/label", ("", READ)
        with httpx.Client(auth=auth, trust_env=False) as browser:
            nonce = fields(Page(url, auth=auth))["nonce"]
            assert browser.post(url, data={"nonce": nonce, "token": READ}).status_code == 403
            assert browser.post(url, data={"nonce": nonce, "token": WRITE}).status_code == 303
            page = Page(url, auth=auth, cookies=browser.cookies)
            form = fields(page) | {"outcome": "reworked"}
            assert httpx.post(url, data=form, auth=auth, trust_env=False).status_code == 403
            assert httpx.post(url, data=form, cookies=browser.cookies, trust_env=False).status_code == 401
            assert browser.post(url, data=form | {"nonce": "0" * 32}).status_code == 403
            for wrong in ({"outcome": "fine"}, {"task": "7"}, {"session": "gone"}):
                assert browser.post(url, data=form | wrong).status_code == 400
            assert stored(settings.data, "labels") == []
            assert browser.post(url, data=form).status_code == 303
            assert WRITE not in str(browser.cookies)
        assert [(each.score, each.chance) for each in stored(settings.data, "labels")] == [(0.5, 0.25)]
    assert "I am [model]'s user" in page.text
    assert [word for word in ("big-model", "secret-id") if word in page.response.text] == []


def test_labels_in_a_view_correct_its_overview(tmp_path):
    chats(source := tmp_path / "chats.jsonl", 80)
    with viewing(source) as url, httpx.Client(trust_env=False, verify=False) as browser:
        while form := fields(page := Page(f"{url}/label")):
            last = browser.post(
                f"{url}/label", data=form | {"outcome": "clean" if "porch" in page.text else "failed"}
            )
        assert "80 of 80 sessions labelled" in page.text
        assert "rests on the labels" in Page(url).text
        undo = fields(Page(f"{url}/{last.headers['location']}"))
        browser.post(f"{url}/label", data=undo | {"outcome": "none"})
        assert "79 of 80 sessions labelled" in Page(f"{url}/label").text


def test_a_service_teaches_a_classifier(tmp_path, command):
    chats(source := tmp_path / "chats.jsonl", 80)
    with (
        endpoint(rightly) as (url, _),
        Service(
            settings := settings_for(
                tmp_path / "data", judge_endpoint=url, judge_model="m", measure="judge", horizon="0"
            )
        ) as service,
    ):
        assert command("import", source, "--capture-content", "--endpoint", service.otlp_http_url).code == 0
        service.refresh()
        until(lambda: len(stored(settings.data, "judge")) == 80)
        result = command("audit", "learn", service.url, "--output", tmp_path / "ours.toml")
        assert "netlift_measure_info{agent=" in httpx.get(f"{service.url}/metrics", trust_env=False).text
    assert (result.code, "Wrote" in result.out) == (0, True)
