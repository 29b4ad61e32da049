"""Trace and span ids that owe nothing to the application's random numbers."""

import os
import random

from opentelemetry.sdk.trace.id_generator import RandomIdGenerator

# The SDK draws from the global generator. An agent that seeds it would repeat ids from run to run,
# and tracing would change the numbers that the agent draws.
_random = random.Random()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_random.seed)


class PrivateIds(RandomIdGenerator):
    def generate_span_id(self) -> int:
        return _random.getrandbits(64) or 1

    def generate_trace_id(self) -> int:
        return _random.getrandbits(128) or 1
