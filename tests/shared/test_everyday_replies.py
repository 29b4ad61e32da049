"""Ordinary replies that are easy to misread. They are written for these tests and measure no accuracy."""

import pytest

from netlift import attributes, classify
from tests.support.labels import message_attributes

NEGATIVE = {"complaint", "correction"}
POSITIVE = {"confirm", "praise"}


def probability(head, message, previous):
    found = message_attributes(message, previous)
    assert attributes.SIGNAL_PROBABILITY + "negative" in found, "the message was not read"
    return found.get(attributes.SIGNAL_PROBABILITY + head, 0)


@pytest.mark.parametrize(
    "message",
    [
        "no more errors",
        "no more errors, thanks",
        "nothing wrong with it",
        "No bugs found",
        "the warning went away",
        "it doesn't crash anymore",
        "builds without errors",
        "不错",
        "很不错",
        "效果不错",
        "不错，继续",
        "還不錯",
        "没问题了",
        "没有报错了",
        "不再崩溃了",
        "não deu mais erro",
    ],
)
def test_good_news_in_the_words_of_bad_news_is_approval(message):
    previous = "I fixed the import."
    signals = classify(message, previous)
    assert signals
    assert signals <= POSITIVE
    assert probability("negative", message, previous) < 0.2


@pytest.mark.parametrize(
    "message",
    ["no more errors, but the page is still blank", "not a good result, it is wrong", "不错，但是还是报错"],
)
def test_good_news_does_not_hide_the_bad_news_beside_it(message):
    assert "complaint" in classify(message)


@pytest.mark.parametrize(
    "previous", [None, "I added the export and updated the tests.", "Which one should I use?"]
)
@pytest.mark.parametrize(
    "message",
    [
        "which file is that in?",
        "where did you put the tests?",
        "What does the second argument do?",
        "why did you choose that approach?",
        "does it support Windows?",
        "how would I run this in Docker?",
        "use the staging database",
        "use port 8080",
        "Postgres",
        "the blue one",
        "we use pnpm",
        "it's in the config folder",
        "let's go with option B",
        "I'm on macOS",
        "Y",
        "good morning",
        "good question",
    ],
)
def test_a_neutral_question_or_answer_judges_nothing(message, previous):
    assert classify(message, previous) == set()
    assert probability("negative", message, previous) < 0.2


@pytest.mark.parametrize(
    "message",
    [
        "no that's all",
        "nope, all good",
        "No, that was it. Have a good day!",
        "awesome no more questions",
        "ah i see it now",
        "cool the email just came through",
        "thx bye",
        "ok",
        "k",
    ],
)
def test_a_content_customer_does_not_object(message):
    assert classify(message, "That is sorted for order 12345. Anything else?") <= POSITIVE


@pytest.mark.parametrize(
    "message",
    [
        "that doesn't answer my question",
        "i already looked at the help center",
        "let me talk to a human",
        "get me a real person please",
        "are you a bot?",
        "agent",
        "manager. now.",
        "hello???",
        "so where is my money",
        "I've been waiting 3 weeks",
        "I'm disputing this with my bank",
        "never ordering from you again",
        "ok thanks anyway",
        "wow thanks for nothing",
        "great, so helpful 🙄",
        "this is ridiculous",
        "useless",
        "you didnt read what i wrote",
        "still nothing",
    ],
)
def test_an_angry_customer_complains_and_praises_nothing(message):
    previous = "Please see our help center for our policy."
    assert classify(message, previous) == {"complaint"}
    assert probability("positive", message, previous) < 0.4


def test_a_job_title_that_answers_a_question_summons_nobody():
    assert classify("supervisor", "What is your role?") == set()


@pytest.mark.parametrize(
    "message", ["ok great", "ty", "perfect thank you so much", "got it, cheers", "brilliant"]
)
def test_a_grateful_customer_praises(message):
    assert classify(message, "That is sorted for order 12345. Anything else?") == {"praise"}


def test_a_customer_who_repeats_the_request_corrects():
    assert classify("no i said REFUND", "Please see our help center for our policy.") == {"correction"}


@pytest.mark.parametrize("message", ["gracias", "eso no me ayuda"])
def test_a_customer_in_an_unknown_language_is_unread_and_not_silent(message):
    assert attributes.SIGNALS not in message_attributes(message, "Anything else?")


@pytest.mark.parametrize("message", ["It doesn't work.", "That's wrong.", "Undo that."])
@pytest.mark.parametrize("previous", ["Done.", "Which one should I use?"])
def test_a_blunt_objection_is_sure_after_any_answer(message, previous):
    assert message_attributes(message, previous)[attributes.SIGNAL_PROBABILITY + "negative"] >= 0.95
