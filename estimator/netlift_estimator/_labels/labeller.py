"""Labels users' messages. Every source's messages pass through here."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from netlift._shared.signals.classifier import Classifier, built_in, default
from netlift._shared.signals.configuration import Configuration
from netlift._shared.signals.message import Labels, explain, labels_of
from netlift_estimator._model.event import Unlabelled
from netlift_estimator._model.outcome_model import OutcomeModel
from netlift_estimator._model.session import Turn


@dataclass(frozen=True, slots=True)
class Labeller:
    """The classifier that one run or service reads messages with."""

    chosen: Classifier | None = None
    """From `--classifier`. It also reads the captured text of turns that have labels already."""
    unchosen: Classifier | None = None
    """In place of the process's default."""

    @property
    def classifier(self) -> Classifier:
        return self.chosen or self.unchosen or default()

    @property
    def scorer(self) -> OutcomeModel | None:
        """The outcome model that came with the classifier."""
        learnt = self.classifier.configuration.learnt
        return OutcomeModel(*(learnt.outcome[name] for name in OutcomeModel._fields)) if learnt else None

    @property
    def is_portable(self) -> bool:
        """A team's function and the encoder stay in the process that loaded them."""
        return type(self.classifier) is Classifier

    def __reduce__(self) -> tuple[Callable[..., "Labeller"], tuple[Configuration, bool]]:
        """A worker may have another NETLIFT_CLASSIFIER."""
        return _rebuilt, (self.classifier.configuration, self.chosen is not None)

    def label(self, messages: Sequence[Unlabelled]) -> list[Labels]:
        classifier = self.classifier
        classifier.prepare(message.text for message in messages)
        return [_labels(message, classifier) for message in messages]

    def explain(self, text: str) -> dict[str, str]:
        """Each signal in `text`, with why it fires."""
        return explain(text, None, self.classifier)


DEFAULT_LABELLER = Labeller()


def _rebuilt(configuration: Configuration, chosen: bool) -> Labeller:
    classifier = built_in() if configuration == Configuration() else Classifier(configuration)
    return Labeller(classifier) if chosen else Labeller(unchosen=classifier)


class LabelQueue:
    """Messages that wait for a batch to fill. Where the classifier gains nothing by batches, none waits."""

    def __init__(self, labeller: Labeller) -> None:
        self._labeller = labeller
        self._waiting: list[tuple[Unlabelled, Callable[[Labels], None]]] = []
        self._held = False

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, message: Unlabelled, receive: Callable[[Labels], None]) -> None:
        """`receive` is called with the message's labels, at the latest by `flush`."""
        self._waiting.append((message, receive))
        if not self._held:
            self._label_full_batches()

    @contextmanager
    def held(self) -> Iterator[None]:
        """What is added in the block is labelled at its end, which is quicker than between other work."""
        self._held = True
        yield
        self._held = False
        self._label_full_batches()

    def flush(self) -> None:
        self._label(len(self._waiting))

    def _label_full_batches(self) -> None:
        size = self._labeller.classifier.batch_size
        while len(self._waiting) >= size:
            self._label(size)

    def _label(self, count: int) -> None:
        batch, self._waiting = self._waiting[:count], self._waiting[count:]
        if batch:
            found = self._labeller.label([message for message, _ in batch])
            for (_, receive), labels in zip(batch, found, strict=True):
                receive(labels)


def set_labels(turn: Turn, labels: Labels) -> None:
    """A task type, language or feature that the turn states already is kept."""
    turn.signals, turn.probabilities = labels.signals, labels.probabilities
    turn.classifier, turn.language_known = labels.classifier, labels.language_known
    turn.task_type = turn.task_type or labels.task_type
    turn.language = turn.language or labels.language
    turn.features = {f"message.{k}": float(v) for k, v in labels.features.items()} | turn.features


def _labels(message: Unlabelled, classifier: Classifier) -> Labels:
    labels = labels_of(message.text, message.previous if message.by_person else None, classifier)
    if message.by_person:
        return labels
    return labels._replace(signals=frozenset(), probabilities=None, language_known=True)
