"""The session and its arms across services, as W3C baggage."""

import re
from urllib.parse import unquote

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
# A key must be an HTTP token, and only some releases of the SDK encode and decode keys. All pass these.
_UNSAFE_IN_KEY = re.compile(r"[^\w.-]+", re.ASCII)
# Older releases write a space as a plus, which newer ones and other languages read as a plus.
_PLUS_IN_VALUE = re.compile(r"\+(?![^,=]*=)")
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
                    context = baggage.set_baggage(_UNSAFE_IN_KEY.sub(_escaped, key), str(value), context)
            written: dict[str, str] = {}
            super().inject(written, context)
            for name, header in written.items():
                setter.set(carrier, name, _PLUS_IN_VALUE.sub("%20", header))
        except Exception as error:
            report_failure("pass the session on", error)


def _escaped(characters: re.Match[str]) -> str:
    """Percent-encoding, with a tilde for the percent sign."""
    return "~" + characters[0].encode().hex("~")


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
    session.stamp |= {identifier(unquote(key.replace("~", "%"))): identifier(entries[key]) for key in arms}
    turn_id = identifier(entries[attributes.TURN_ID]) if attributes.TURN_ID in entries else None
    subagent = TurnState.elsewhere({}) if attributes.SUBAGENT in entries else None
    return Frame(session, subagent=subagent, turn_id=turn_id)
