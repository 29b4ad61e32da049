"""The session and its arms across services, as W3C baggage."""

from opentelemetry import baggage, propagate
from opentelemetry.baggage.propagation import W3CBaggagePropagator
from opentelemetry.context import Context
from opentelemetry.propagators import textmap
from opentelemetry.propagators.composite import CompositePropagator

from netlift import attributes
from netlift._shared.log import report_failure
from netlift._shared.privacy import identifier
from netlift._tracing import current
from netlift._tracing.state import Frame, SessionState, TurnState

_MOST_ARMS = 16
_installed: object = None


class _SessionPropagator(W3CBaggagePropagator):
    """Writes the whole baggage header, so it can follow the standard propagator without losing entries."""

    def inject(
        self,
        carrier: textmap.CarrierT,
        context: Context | None = None,
        setter: textmap.Setter[textmap.CarrierT] = textmap.default_setter,
    ) -> None:
        runtime, here = current.runtime, current.here()
        if runtime is None or runtime.remote is None or here.session is None:
            return
        try:
            for key, value in (here.session.stamp | here.place()).items():
                if key != attributes.CONVERSATION_ID:
                    context = baggage.set_baggage(key, str(value), context)
            super().inject(carrier, context, setter)
        except Exception as error:
            report_failure("pass the session on", error)


def install() -> None:
    global _installed
    if (existing := propagate.get_global_textmap()) is not _installed:
        _installed = combined = CompositePropagator([existing, _SessionPropagator()])
        propagate.set_global_textmap(combined)


def remote_frame(context: Context | None) -> Frame | None:
    """Where the calling service was, if it said so."""
    entries = baggage.get_all(context)
    if not entries.get(attributes.SESSION_ID):
        return None
    session = SessionState(identifier(entries[attributes.SESSION_ID]))
    arms = [key for key in entries if key.startswith(attributes.ARM)][:_MOST_ARMS]
    session.stamp |= {identifier(key): identifier(entries[key]) for key in arms}
    turn_id = identifier(entries[attributes.TURN_ID]) if attributes.TURN_ID in entries else None
    subagent = TurnState.elsewhere({}) if attributes.SUBAGENT in entries else None
    return Frame(session, subagent=subagent, turn_id=turn_id)
