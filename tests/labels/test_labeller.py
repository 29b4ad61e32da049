"""Messages from every source reach the classifier in batches, and their text is let go."""

import pytest

from netlift._shared.signals.classifier import Classifier
from netlift._shared.signals.configuration import Configuration
from netlift_estimator._labels.labeller import Labeller
from netlift_estimator._model.event import Conversation, End, Message
from netlift_estimator._model.notes import Notes
from netlift_estimator._pipeline.sources import Sources
from netlift_estimator._readers.files import read_files
from netlift_estimator._sessions.events import with_logged_work
from netlift_estimator._sessions.reading import read_sessions
from tests.readers.traces import captured
from tests.support.claude_log import short_session


class Batching(Classifier):
    def __init__(self, size):
        super().__init__(Configuration())
        self.batch_size, self.batches = size, []

    def prepare(self, messages):
        self.batches.append(list(messages))


@pytest.mark.parametrize(("size", "batches"), [(1, [1] * 6), (5, [5, 1]), (512, [6])])
def test_a_batch_spans_logs_and_changes_no_label(tmp_path, size, batches):
    for name in "abc":
        short_session(name).write(tmp_path / f"{name}.jsonl")
    classifier = Batching(size)
    sessions = read_sessions(read_files([tmp_path], Notes(), content=False), Notes(), Labeller(classifier))
    assert list(map(len, classifier.batches)) == batches
    assert [turn.signals for one in sessions for turn in one.turns] == [set(), {"confirm", "praise"}] * 3


def test_another_instrumentations_messages_come_in_one_batch():
    classifier = Batching(512)
    read_sessions(captured.spans("otel-openai-v2"), Notes(), Labeller(classifier))
    assert classifier.batches == [captured.TEXTS]


def test_a_conversation_is_given_out_before_the_next_is_read(tmp_path):
    first, second = (Conversation("shop", name, tmp_path, name) for name in "ab")
    entries = iter([(first, Message("a", 1, "Hello")), (first, End()), (second, Message("b", 2, "Hello"))])
    assert next(with_logged_work(entries, Notes(), Labeller())).record.session_id == "a"
    assert [conversation for conversation, _ in entries] == [second]


def test_long_messages_are_labelled_before_more_is_read(tmp_path):
    conversation, classifier = Conversation("shop", "a", tmp_path, "a"), Batching(1)

    def entries():
        for number in range(3):
            assert len(classifier.batches) == number
            yield conversation, Message(str(number), number, "word " * 200_000)

    assert len(list(with_logged_work(entries(), Notes(), Labeller(classifier)))) == 3


@pytest.mark.parametrize("classifier", [None, "builtin"])
def test_without_capture_no_text_of_a_log_is_kept(tmp_path, classifier):
    sources = Sources.named([str(short_session().write(tmp_path / "log.jsonl"))], classifier)
    (session,) = sources.sessions(Notes(), content=False)
    assert session.turns[1].signals == {"confirm", "praise"}
    assert "parser" not in repr(session)
