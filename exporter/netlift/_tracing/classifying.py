"""The classifier that the agent chose in `init`. It holds with tracing off too."""

from netlift._shared.signals import rules
from netlift._shared.signals.classifier import Choice, Classifier, build, built_in, default, inside_function
from netlift._shared.signals.language import language_of
from netlift._shared.signals.message import explain
from netlift._shared.signals.model import trained
from netlift._shared.signals.prose import read_prose
from netlift._shared.signals.topics import topic_of

__all__ = ["Choice", "build", "chosen", "classify", "in_use", "warm_up"]

chosen: Classifier | None = None
"""None: the default one."""


def in_use(known: Classifier | None = None) -> Classifier:
    """`known` is what this gave before, and saves reading the environment again."""
    return built_in() if inside_function.get() else known or chosen or default()


def classify(message: str, previous: str | None = None) -> frozenset[str]:
    """What `message` says of the work: any of confirm, praise, accept, complaint, correction, new_task.

    `previous` is the agent's last answer, or None if that is unknown. This follows `init(classifier=...)`.
    """
    return frozenset(explain(message, previous, in_use()))


def warm_up() -> None:
    """Load every table now, not during the first turn. A team's function is not called."""
    prose = read_prose("hello")
    rules.verdict(prose, None, in_use().dictionary, trained())
    language_of(prose)
    topic_of(())
