import pytest

from netlift._shared.signals.cues import Thread

REQUEST = "Please rename the billing module and update every import"


@pytest.mark.parametrize(
    ("reply", "cues"),
    [
        ("You’re absolutely right, I overlooked it.", {"concedes"}),
        ("你说得对，我漏了。", {"concedes"}),
        ("I see the problem: the path is relative.", {"repairs"}),
        ("The module is renamed.", set()),
        ("The module is renamed. " * 60 + "You're right to ask.", set()),
    ],
)
def test_the_opening_of_a_reply_gives_its_cues(reply, cues):
    assert Thread().follow("And the tests?", [reply]).cues == cues


@pytest.mark.parametrize(
    ("first", "second", "repeats"),
    [
        (REQUEST, REQUEST + " now", True),
        (REQUEST, "Please add a test for it", False),
        ("go on", "go on", False),
    ],
)
def test_a_request_that_comes_again_repeats(first, second, repeats):
    thread = Thread()
    thread.follow(first, [])
    assert ("repeats" in thread.follow(second, []).cues) == repeats


def test_continuity_is_higher_on_the_same_subject():
    def after(message):
        thread = Thread()
        assert thread.follow(REQUEST, ["Renamed."]).continuity is None
        return thread.follow(message, []).continuity

    assert (
        after("One import of the billing module is stale") > 0.5 > after("Draft a welcome letter for Monday")
    )
