"""The entry point through which `opentelemetry-instrument` turns netlift on."""

from collections.abc import Collection

from netlift._export.setup import init, shutdown
from netlift._tracing import current


class Instrumentor:
    """Has the methods of OpenTelemetry's `BaseInstrumentor`, whose package netlift does not need."""

    def instrumentation_dependencies(self) -> Collection[str]:
        return ()

    def instrument(self, **_: object) -> None:
        if current.runtime is None:
            init()

    def uninstrument(self, **_: object) -> None:
        shutdown()
