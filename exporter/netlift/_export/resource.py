"""What the spans say of the process that made them. Imported late, with the SDK."""

from functools import cached_property

from opentelemetry.sdk.resources import SERVICE_NAME, Resource

from netlift._shared.log import warn_once
from netlift._shared.privacy import identifier


class _HashedOnce(Resource):
    """The OTLP encoder hashes the resource for every span, and the SDK's hash writes it out as JSON."""

    @cached_property
    def _hashed(self) -> int:
        return super().__hash__()

    def __hash__(self) -> int:
        return self._hashed


def resource_of(agent: str | None) -> Resource:
    resource = Resource.create({SERVICE_NAME: identifier(agent)} if agent else {})
    if str(resource.attributes.get(SERVICE_NAME)).startswith("unknown_service"):
        warn_once("the agent has no name. Set OTEL_SERVICE_NAME or call netlift.init(agent=...).")
    return _HashedOnce(resource.attributes, resource.schema_url)
