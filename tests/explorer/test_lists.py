"""Lists of sessions, and the counts that lead to them."""

import random
import re

import pytest

from netlift_estimator._service import Service
from tests.service.traffic import encoded, post, settings_for
from tests.support.pages import Page, counts_that_differ
from tests.support.troubled import MINUTE, ago, tool, turn

SESSIONS = 900
NUMBERS = range(SESSIONS)


def traffic():
    """Session n is n / 10 hours old. Every fifth has a failed lookup, and every tenth then a complaint."""
    rng = random.Random(1)
    for n in NUMBERS:
        facts = {"user.id": f"u{n % 300}", "netlift.feature.plan": ["free", "pro", "pro"][n % 3]}
        facts |= {"netlift.experiment.model": "winter", "netlift.task.type": "work" if n % 9 else "coding"}
        facts |= {"netlift.arm.tone": rng.choice(["dry", "warm"]), "rivals": ("large", "small")}
        model, at = ["large", "small"][n // 10 % 2], ago(6 * n + 3)
        yield (first := turn(f"s{n}", at, model, **facts))
        yield tool(first, 1, "lookup", None if n % 5 else "environment")
        if n % 4 == 0:
            yield tool(first, 2, "refund")
        if n % 10 == 0 or n % 7 == 0:
            yield turn(f"s{n}", at + MINUTE, model, says=["praise" if n % 10 else "complaint"], **facts)
    yield turn("s1", ago(500), agent="other")
    yield turn("lonely", ago(500), agent="other")


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with Service(settings_for(tmp_path_factory.mktemp("data"), segments=("plan",))) as service:
        assert post(service, encoded(*traffic())).is_success
        service.refresh()
        yield service.url


@pytest.mark.parametrize(
    ("query", "fits"),
    [
        ("arm=small", lambda n: n // 10 % 2),
        ("outcome=lost", lambda n: n % 10 == 0),
        ("signal=Praise", lambda n: n % 7 == 0 and n % 10),
        ("tool=refund", lambda n: n % 4 == 0),
        ("tool=lookup&trouble=tool&model=large", lambda n: n % 5 == 0 and not n // 10 % 2),
        ("tool=refund&trouble=tool", lambda n: False),
        ("user=u7", lambda n: n % 300 == 7),
        ("since=10h&until=5h", lambda n: 50 <= n < 100),
        ("id=nobody", lambda n: False),
        ("id=89", lambda n: "89" in str(n)),
        ("where=plan=free&tool=refund", lambda n: n % 12 == 0),
        ("arm=&outcome=&since=&id=", lambda n: True),
    ],
)
def test_a_filter_gives_its_sessions_the_latest_first(url, query, fits):
    page, expected = Page(f"{url}/sessions?agent=shop&{query}"), [f"s{n}" for n in NUMBERS if fits(n)]
    assert (page.total, page.ids) == (len(expected), expected[:50])


def test_pages_keep_the_filter_and_miss_nothing(url):
    page = Page(f"{url}/sessions?agent=shop&tool=refund&since=80h")
    seen = page.ids
    while "Next" in [text for text, _ in page.links]:
        seen += (page := page.follow("Next")).ids
    assert seen == [f"s{n}" for n in range(0, 800, 4)]
    assert Page(f"{url}/sessions?agent=shop&tool=refund&since=80h&page=99").ids == page.ids
    assert page.follow("tool: refund").total == 800


def test_every_count_leads_to_as_many_sessions(url):
    overview = Page(url)
    checked, wrong = counts_that_differ(overview)
    assert (checked > 15, wrong) == (True, [])
    assert overview.follow("90 of 180").total == 90
    assert counts_that_differ(Page(f"{url}/?since=60h&where=plan=pro"))[1] == []


def test_the_costliest_failure_opens_on_a_task_that_it_lost(url):
    failure = Page(f"{url}/failures").follow("lookup times out")
    assert failure.ids == ["s0", "s10", "s20", "s30", "s40"]
    assert "None to the prompt" in failure.text
    session = failure.follow("s10")
    assert "failed, Timeout, timeout: the environment's fault" in session.text
    assert [given["class"] for _, given in session.tags if given.get("id") == "found"] == ["call"]
    assert "text was not captured" in session.text


def test_an_id_or_a_trace_leads_straight_to_its_session(url):
    session = Page(f"{url}/sessions?id=+lonely")
    assert session.response.url.path == "/sessions/lonely"
    trace = session.follow("trace")
    assert "session.id: lonely" in trace.text
    id = trace.response.url.path.removeprefix("/traces/")
    assert Page(f"{url}/sessions?id={id.upper()}").response.url.path == "/sessions/lonely"


def test_two_agents_may_share_an_id(url):
    choice = Page(f"{url}/sessions/s1")
    assert (choice.status, choice.follow("other").status) == (300, 200)
    assert Page(f"{url}/api/v1/sessions/s1").status == 400
    assert Page(f"{url}/api/v1/sessions/s1?agent=other").response.json()["agent"] == "other"


def test_a_test_shows_its_variants_and_its_interval_over_time(url):
    page = Page(f"{url}/experiments")
    assert ("shop, model: winter" in page.text, page.follow("small").total) == (True, SESSIONS / 2)
    assert "The gap and its interval over time" in [given.get("aria-label") for _, given in page.tags]


def test_task_types_share_a_scale_and_each_gap_has_its_reason(url):
    text = Page(url).text
    table = text[text.index("Score by task type") :][:300]
    assert "work coding" in table
    assert len(re.findall(r"none needs \d+\+ more sessions", table)) == 2


@pytest.mark.parametrize(
    ("path", "status", "said"),
    [
        ("/sessions/nobody", 404, "No session or trace has the id nobody"),
        ("/sessions/", 404, "No session"),
        ("/failures/00000000", 404, "No failure of this period"),
        ("/traces/abc", 404, "No span of the trace"),
        ("/a/b/c", 404, "none of the explorer's"),
        ("/sessions?outcom=lost", 400, "The nearest is outcome"),
        ("/sessions?outcome=great", 400, "outcome must be one of clean"),
        ("/sessions?since=yesterday", 400, "Write it like 2026-03-01"),
        ("/sessions?page=0", 400, "page must be a whole number"),
        ("/failures?where=plan=gold", 400, "The values of plan are pro"),
    ],
)
def test_a_wrong_address_gets_a_page_with_the_cause_and_a_way_back(url, path, status, said):
    page = Page(url + path)
    assert (page.status, said in page.text) == (status, True)
    assert page.follow("all sessions").total == SESSIONS + 2
