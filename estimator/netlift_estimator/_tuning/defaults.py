"""A deploy that changes a prompt's default leaves its promoted lines behind, and people must hear of that.

They do not carry over unasked: the service cannot see whether the new text has them, or contradicts them.
"""

import secrets
from functools import partial
from operator import eq

from netlift._shared.variants import DEFAULT
from netlift_estimator._model.span import SECOND
from netlift_estimator._tuning.history import Experiment, Prompt
from netlift_estimator._tuning.traffic import LATEST, QUIET, Usage

_FEWEST = 5
"""Sessions with the new default that show a deploy, after a quiet hour of the old one."""


def watch_default(prompt: Prompt, live: Prompt, usage: Usage, now: float) -> None:
    """`live` is the history of the default that most of the latest sessions had."""
    lines = set(prompt.wording(prompt.current))
    on_trial = live.wording(live.running.challenger if live.running else live.current)
    times, defaults = usage.sessions.start / SECOND, usage.sessions.defaults(prompt.name)
    starts = times[defaults.where(partial(eq, prompt.default))][-1:].tolist()
    if (loss := prompt.loss) and loss.ended is None:
        # An idle service still knows only the old default.
        returned = live is prompt and starts[-1] > loss.begins
        if returned or (live is not prompt and lines <= set(on_trial)) or not lines:
            loss.ended, prompt.carried = now, not returned
        return
    if live is prompt and loss and starts[-1] > (loss.ended or 0):
        prompt.carried = False
    if prompt.current == DEFAULT or live is prompt or lines <= set(on_trial) or prompt.carried:
        return
    promoted = next(each.begins for each in prompt.trials if each.challenger == prompt.current)
    last = max([*starts, *(each.latest for each in prompt.trials)])
    newer = int((times > last).sum())
    first = times[defaults.where(partial(eq, live.default))][0]
    replaced = newer >= LATEST or (newer >= _FEWEST and usage.latest > last + QUIET)
    # A default that was in use before the trial, as for another language, replaced nothing.
    if replaced and (first > promoted or not starts or usage.latest > last + 24 * QUIET):
        what = "the promoted text" if prompt.text(prompt.current) else f"the {len(lines)} promoted line(s)"
        reason = (
            f"The default changed, so sessions no longer get {what}. Unless the "
            f"new text has them, `netlift tune promote SERVICE {prompt.current}` carries them over."
        )
        id = f"{prompt.name}-{prompt.current}-{secrets.token_hex(2)}"
        prompt.loss = Experiment(id=id, begins=now, decision="lost", reason=reason)
