"""What is a sub-agent's own: its thread of calls, its model and its arms."""

from netlift_estimator._model.session import Assignment, Session, ToolCall
from netlift_estimator._readers.traces.lineage import Lineage
from netlift_estimator._readers.traces.parts import Run
from netlift_estimator._readers.traces.records import ModelCall, Record

_OF_SUBAGENT = "subagent."
"""Starts the name of a component that a sub-agent randomised beside the session's own."""


def settle_subagents(session: Session, records: list[Record], *, has_work: bool) -> None:
    """`records` are the session's, in time order. The main thread's arms and models are settled.

    `has_work` says whether any call is a sub-agent's.
    """
    if has_work:
        _name_threads_and_models(session, records)
    session.assignments |= _own_arms(session.assignments, [each for each in records if each.subagent])


def _own_arms(main: dict[str, Assignment], records: list[Record]) -> dict[str, Assignment]:
    """Those that can be compared without passing for the session's."""
    own: dict[str, Assignment] = {}
    for record in records:
        for component, assignment in record.assignments.items():
            if component != "model" and component not in main:
                own.setdefault(component, assignment)
            elif assignment.probabilities and not _is_same_draw(assignment, main.get(component)):
                own.setdefault(_OF_SUBAGENT + component, assignment)
    return own


def _is_same_draw(one: Assignment, other: Assignment | None) -> bool:
    return other is not None and (one.arm, one.probabilities) == (other.arm, other.probabilities)


def _name_threads_and_models(session: Session, records: list[Record]) -> None:
    work = [
        (record, record.work)
        for record in records
        if isinstance(record.work, (ToolCall, ModelCall)) and record.work.subagent
    ]
    lineage = Lineage(records, _starts_thread)
    arms = {record.assignments["model"].arm for record in records if _names_main_model(record)}
    main_models = {turn.model for turn in session.turns}
    asked: dict[str, str] = {}
    for record, one in work:
        thread = record.thread or lineage.id_above(record)
        if isinstance(one, ModelCall):
            if thread and one.model:
                asked[thread] = one.model
            continue
        one.thread = thread
        # A sub-agent that chose no arm bears its parent's, whichever model it then calls.
        if (model := asked.get(thread)) and (
            one.model is None or (one.model in arms and model not in main_models)
        ):
            one.model = model


def _starts_thread(record: Record) -> bool:
    return bool(record.name) or isinstance(record.part, Run) or isinstance(record.work, ToolCall)


def _names_main_model(record: Record) -> bool:
    return "model" in record.assignments and not record.subagent
