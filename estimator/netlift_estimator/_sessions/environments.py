"""Keeps apart the sessions that share an id across environments, as when an eval replays real ones."""

from collections import defaultdict

from netlift_estimator._model.deployment import PRODUCTION, Deployment, id_apart, stage_of
from netlift_estimator._model.session import ToolCall, Turn
from netlift_estimator._readers.traces.records import Record


def own_work(agent: str, records: list[Record]) -> list[Record]:
    """A gateway or a web server may call its environment and release what it likes."""
    work = [each for each in records if _is_work(each)]
    return [each for each in work if each.agent == agent] or work


def first_deployment(agent: str, records: list[Record]) -> Deployment | None:
    """Where the agent's own work began, with the first environment that any of it names."""
    if _share_deployment(records):
        return records[0].deployment if any(map(_is_work, records)) else None
    deployments = [each.deployment for each in own_work(agent, records)]
    environment = next(filter(None, (each.environment for each in deployments)), None)
    return deployments[0]._replace(environment=environment) if deployments else None


def split_by_environment(agent: str, id: str, records: list[Record]) -> dict[str, list[Record]]:
    """By id, which production keeps, or else the first. `records` are in time order."""
    if _share_deployment(records) or len({each.deployment.environment for each in records}) == 1:
        return {id: records}
    work = [each for each in own_work(agent, records) if each.deployment.environment]
    stages = list(dict.fromkeys(map(_stage, work)))
    if len(stages) < 2:
        return {id: records}
    main = PRODUCTION if PRODUCTION in stages else stages[0]
    by_trace = {each.trace_id: _stage(each) for each in work}
    by_turn = {each.turn_id: _stage(each) for each in work if each.turn_id}
    found = defaultdict(list)
    for record in records:
        own = _stage(record) if _stage(record) in stages else None
        served = by_turn.get(record.turn_id or "") or by_trace.get(record.trace_id)
        stage = (own or served if record.agent == agent and not record.vote else served or own) or main
        found[id if stage == main else id_apart(id, stage)].append(record)
    return found


def _share_deployment(records: list[Record]) -> bool:
    first = records[0].deployment
    return not [each for each in records if each.deployment is not first]


def _is_work(record: Record) -> bool:
    return isinstance(record.work, (ToolCall, Turn)) or bool(record.part)


def _stage(record: Record) -> str | None:
    return stage_of(record.deployment.environment)
