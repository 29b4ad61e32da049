"""The turns and calls in a stream of logs' events, a conversation at a time."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

from netlift_estimator._labels.labeller import Labeller, LabelQueue
from netlift_estimator._model.event import Conversation, End, Entry, Message, Result
from netlift_estimator._model.notes import Notes
from netlift_estimator._model.span import Span
from netlift_estimator._sessions.conversation import TurnBuilder
from netlift_estimator._sessions.logged import Logged

_LONGEST_RUN = 512
_MOST_TEXT = 1_000_000


def with_logged_work(
    recorded: Iterable[Span | Entry], notes: Notes, labeller: Labeller
) -> Iterator[Span | Logged]:
    """Each conversation's labelled turns and calls in place of its events. Spans pass through."""
    queue = LabelQueue(labeller)
    builders: dict[Conversation, TurnBuilder] = {}
    ended: list[TurnBuilder] = []
    for run in _runs(recorded):
        if isinstance(run, Span):
            yield run
            continue
        with queue.held():
            for conversation, entries in groupby(run, itemgetter(0)):
                builder = builders.get(conversation) or TurnBuilder(conversation, queue, notes)
                builders[conversation] = builder
                for _, event in entries:
                    if type(event) is End:
                        ended.append(builders.pop(conversation))
                    else:
                        builder.take(event)
                builder.judge_results()
        if ended and not queue:
            for builder in ended:
                yield from builder.finished()
            ended.clear()
    queue.flush()
    for builder in (*ended, *builders.values()):
        yield from builder.finished()


def _runs(recorded: Iterable[Span | Entry]) -> Iterator[Span | list[Entry]]:
    """Reading and building take turns by runs of events, so that each finds its code in the CPU's caches."""
    run: list[Entry] = []
    text = 0
    for one in recorded:
        if not isinstance(one, tuple):
            yield one
            continue
        run.append(one)
        event = one[1]
        if type(event) is Result:
            text += len(event.outcome.output)
        elif type(event) is Message:
            text += len(event.text)
        if type(event) is End or len(run) >= _LONGEST_RUN or text >= _MOST_TEXT:
            yield run
            run, text = [], 0
    yield run
