"""All that a report needs of one session."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta

from netlift_estimator._failures.sightings import Troubles, troubles_of
from netlift_estimator._model.families import Families
from netlift_estimator._model.row import SessionRow
from netlift_estimator._model.session import Session
from netlift_estimator._model.span import SECOND
from netlift_estimator._outcomes.activity import Work, work_of
from netlift_estimator._outcomes.assessment import Assessment
from netlift_estimator._outcomes.blindness import SIGHTED, Blindness
from netlift_estimator._outcomes.coding import shows_coding
from netlift_estimator._outcomes.cost import Unpriced, priced, turn_seconds, unpriced_of
from netlift_estimator._outcomes.gaps import Gaps, gaps_of
from netlift_estimator._outcomes.scores import row_of
from netlift_estimator._outcomes.tallies import Tally, tallies_of
from netlift_estimator._pipeline.query import EVERYTHING, Fact, Query

_NO_FAMILIES = Families()


@dataclass(slots=True)
class Scored:
    """It lives only until it joins the columns of `Scores`."""

    start: int
    end: int
    row: SessionRow
    fact: Fact
    gaps: Gaps
    work: Work
    blindness: Blindness
    troubles: Troubles
    commands: int
    failed_commands: int
    tallies: tuple[Tally, ...]
    prompts: Mapping[str, str]
    shows_coding: bool
    of_coding_agent: bool
    turns: int
    calls_and_votes: int
    unpriced: Unpriced
    fingerprint: int
    has_text: bool

    @classmethod
    def of(
        cls,
        session: Session,
        horizon: timedelta,
        blindness: Blindness = SIGHTED,
        families: Families = _NO_FAMILIES,
        query: Query = EVERYTHING,
    ) -> "Scored":
        session = priced(session, families)
        work = Assessment(session, blindness)
        row = row_of(work, nanoseconds(horizon))
        row.turn_seconds = turn_seconds(session)
        counted = tallies_of(session, work.cost, blindness.tools)
        return cls(
            session.start,
            session.turns[-1].end,
            row,
            query.fact(session),
            gaps_of(session, work.endings),
            work_of(session),
            blindness,
            troubles=troubles_of(session, work=work),
            commands=counted.commands,
            failed_commands=counted.failed_commands,
            tallies=counted.tallies,
            prompts=session.prompts,
            shows_coding=shows_coding(session),
            of_coding_agent=session.of_coding_agent,
            turns=len(session.turns),
            calls_and_votes=sum(len(turn.tools) for turn in session.turns) + len(session.feedback),
            unpriced=unpriced_of(session),
            fingerprint=session.subject.fingerprint,
            has_text=any(turn.text for turn in session.turns),
        )


def nanoseconds(length: timedelta) -> int:
    return round(length.total_seconds() * SECOND)
