"""The turns and calls in a stream of logs' events, a conversation at a time."""

from collections.abc import Iterable, Iterator

from netlift_estimator._labels.labeller import Labeller, LabelQueue
from netlift_estimator._model.event import Conversation, End, Entry
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import Span
from netlift_estimator._sessions.conversation import TurnBuilder
from netlift_estimator._sessions.logged import Logged


def with_logged_work(
    recorded: Iterable[Span | Entry], notes: Notes, labeller: Labeller
) -> Iterator[Span | Logged]:
    """Each conversation's labelled turns and calls in place of its events. Spans pass through."""
    queue = LabelQueue(labeller)
    builders: dict[Conversation, TurnBuilder] = {}
    ended: list[TurnBuilder] = []
    for one in recorded:
        if isinstance(one, Span):
            yield one
            continue
        conversation, event = one
        if (builder := builders.get(conversation)) is None:
            builder = builders[conversation] = TurnBuilder(conversation, queue, notes)
        if isinstance(event, End):
            ended.append(builders.pop(conversation))
        else:
            builder.take(event)
        if ended and not queue:
            for builder in ended:
                yield from builder.finished()
            ended.clear()
    queue.flush()
    for builder in (*ended, *builders.values()):
        yield from builder.finished()
