"""A span's nearest ancestor of some kind."""

from collections.abc import Callable, Iterable

from netlift_estimator._readers.traces.records import Record


class Lineage:
    """Each link between `records` is followed once, however many spans ask."""

    def __init__(self, records: Iterable[Record], wanted: Callable[[Record], bool]) -> None:
        self._spans = {(record.trace_id, record.span_id): record for record in records}
        self._wanted = wanted
        self._found: dict[Record, str] = {}

    def above(self, record: Record) -> Record | None:
        found = self._spans.get((record.trace_id, self.id_above(record)))
        return found if found is not None and self._wanted(found) else None

    def id_above(self, record: Record) -> str:
        """Of the nearest wanted ancestor, or else of the first that was not recorded. Empty at the root."""
        # A dictionary, to stop at a span that is its own ancestor.
        path: dict[Record, None] = {}
        at = record
        while at not in self._found:
            path[at] = None
            parent = self._spans.get((at.trace_id, at.parent_id))
            if parent is None or parent in path or self._wanted(parent):
                self._found[at] = at.parent_id
            else:
                at = parent
        self._found.update(dict.fromkeys(path, self._found[at]))
        return self._found[record]
