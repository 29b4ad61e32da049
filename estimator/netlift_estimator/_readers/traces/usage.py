"""A model call's tokens, under the names and conventions of each instrumentation."""

from functools import lru_cache

from netlift import attributes
from netlift_estimator._model.span import Attributes, Span
from netlift_estimator._model.usage import Usage

_GIVEN = (
    attributes.INPUT_TOKENS,
    "gen_ai.usage.prompt_tokens",
    "llm.token_count.prompt",
    "ai.usage.inputTokens",
    "ai.usage.promptTokens",
)
_MADE = (
    attributes.OUTPUT_TOKENS,
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
    "ai.usage.outputTokens",
    "ai.usage.completionTokens",
)
_READ = (
    attributes.CACHE_READ_TOKENS,
    "gen_ai.usage.cache_read_input_tokens",
    "gen_ai.usage.input_tokens.cached",
    "gen_ai.usage.details.cache_read_tokens",
    "gen_ai.usage.details.cache_read_input_tokens",
    "gen_ai.usage.details.cached_content_tokens",
    "gen_ai.usage.details.cached_tokens",
    "llm.token_count.prompt_details.cache_read",
    "ai.usage.inputTokenDetails.cacheReadTokens",
    "ai.usage.cachedInputTokens",
)
_WRITTEN = (
    attributes.CACHE_WRITE_TOKENS,
    "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "gen_ai.usage.cache_write_input_tokens",
    "gen_ai.usage.input_tokens.cache_write",
    "gen_ai.usage.details.cache_write_tokens",
    "gen_ai.usage.details.cache_creation_input_tokens",
    "llm.token_count.prompt_details.cache_write",
    "ai.usage.inputTokenDetails.cacheWriteTokens",
)
_REASONING = (
    attributes.REASONING_TOKENS,
    "gen_ai.usage.reasoning_tokens",
    "gen_ai.usage.output_tokens.reasoning",
    "gen_ai.usage.details.reasoning_tokens",
    "gen_ai.usage.details.thinking_tokens",
    "gen_ai.usage.details.thoughts_tokens",
    "llm.usage.reasoning_tokens",
    "llm.token_count.completion_details.reasoning",
    "ai.usage.outputTokenDetails.reasoningTokens",
    "ai.usage.reasoningTokens",
)
# Google's ADK gives these beside an output that leaves them out.
_THOUGHTS = "gen_ai.usage.experimental.reasoning_tokens"
_TOTAL = (
    "gen_ai.usage.total_tokens",
    "llm.usage.total_tokens",
    "llm.token_count.total",
    "ai.usage.totalTokens",
)

USAGE_KEYS = frozenset({*_GIVEN, *_MADE, *_READ, *_WRITTEN, *_REASONING, _THOUGHTS, *_TOTAL})
_COUNTS = (_GIVEN, _MADE, _READ, _WRITTEN, _REASONING, (_THOUGHTS,), _TOTAL)


def tokens_of(span: Span) -> int | None:
    """Also where the counts are too few, or too odd, to price."""
    return tokens_and_usage(span)[0]


def tokens_and_usage(span: Span) -> tuple[int | None, Usage | None]:
    """By the conventions, input holds the cached tokens and output the reasoning.

    Many producers pass on a provider's counts that do not. That shows in a part that exceeds its whole, or
    in a total that has room for it.
    """
    given, made, read, written, reasoning, thoughts, total = _counts(span)
    if given is None or made is None:
        return made if given is None else given, None
    stated, read, written = given + made, read or 0, written or 0
    cached = read + written
    if reasoning is None:
        reasoning = thoughts or 0
        made += reasoning
    room = (total or 0) - given - made
    if cached > given >= 0 or room in (cached, cached + reasoning):
        given, room = given + cached, room - cached
    if reasoning > made >= 0 or room == reasoning:
        made += reasoning
    usage = Usage.of(
        given,
        made,
        cache_read=read,
        cache_write=written,
        cache_write_1h=span.integer(attributes.CACHE_WRITE_1H_TOKENS) or 0,
        reasoning=reasoning,
    )
    return usage.total if usage else stated, usage


def cost_of(span: Span) -> float | None:
    cost = span.number(attributes.COST)
    return cost if cost is not None and cost >= 0 else None


def usage_attributes(usage: Usage | None) -> Attributes:
    """What `tokens_and_usage` reads back."""
    if usage is None:
        return {}
    return {
        attributes.INPUT_TOKENS: usage.given,
        attributes.OUTPUT_TOKENS: usage.made,
        attributes.CACHE_READ_TOKENS: usage.cache_read or None,
        attributes.CACHE_WRITE_TOKENS: usage.cache_write + usage.cache_write_1h or None,
        attributes.CACHE_WRITE_1H_TOKENS: usage.cache_write_1h or None,
        attributes.REASONING_TOKENS: usage.reasoning or None,
    }


def _counts(span: Span) -> list[int | None]:
    """For each of `_COUNTS`, the value under the first of its keys that has a usable one."""
    counts: list[int | None] = [None] * len(_COUNTS)
    for at, key in _in_order(USAGE_KEYS.intersection(span.attributes)):
        if counts[at] is None:
            counts[at] = span.integer(key)
    return counts


@lru_cache(maxsize=256)
def _in_order(present: frozenset[str]) -> tuple[tuple[int, str], ...]:
    return tuple((at, key) for at, keys in enumerate(_COUNTS) for key in keys if key in present)
