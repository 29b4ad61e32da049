"""What the rest of a turn says of its message: how the agent took it, and whether it was said before."""

import re

CONCEDES, REPAIRS, REPEATS = "concedes", "repairs", "repeats"
CUES = frozenset({CONCEDES, REPAIRS, REPEATS})

_OPENING = 300
_REPLIES = {
    CONCEDES: re.compile(
        r"you(?:'re| are) (?:\w+ )?(?:right|correct)\b|(?:good|great|nice|fair) (?:catch|point)"
        r"|my (?:mistake|bad|fault|error|oversight|apologies)"
        r"|i (?:missed|forgot|overlooked|misread|misunderstood|broke|introduced|was wrong)"
        r"|i should(?:n't)? have"
        r"|(?:apologi[sz]e|apologies|sorry) (?:for|about) (?:the|my|that|any) "
        r"(?:confus|mistak|oversi|error|misund)"
        r"|你[说說][得的]?[对對]|我(?:漏|忘|搞[错錯]|[误誤][会會解]|的[错錯]|的疏)|抱歉"
        r"|você (?:tem razão|está cert)|erro meu"
    ),
    REPAIRS: re.compile(
        r"(?:see|found|identified) (?:the|a|two|both) (?:\w+ )?(?:issue|problem|bug|cause|culprit)"
        r"|the (?:\w+ )?(?:issue|problem|bug|culprit) (?:is|was)\b|root cause|^\W*(?:fixed|found it)"
        r"|(?:let me|i'll|i will) (?:fix|correct|revert|debug)|i(?:'ve| have)? (?:fixed|corrected|reverted)"
        r"|[问問][题題](?:出在|在[于於]|是|找到)|找到(?:了)?(?:[问問][题題]|原因)"
        r"|根因|根本原因|已修[复復正]|o problema (?:é|era)"
    ),
}
_WORD = re.compile(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+")
_COMPARED = 600
_FEWEST_WORDS = 5
_ALIKE = 0.7


def reply_cues(reply: str) -> frozenset[str]:
    """From the opening of one of the agent's replies, where it reacts to the message."""
    opening = reply[:_OPENING].lower().replace("’", "'")
    return frozenset(cue for cue, pattern in _REPLIES.items() if pattern.search(opening))


def repeat_cues(message: str, earlier: str | None) -> frozenset[str]:
    """Whether `message` has nearly the words of the user's message before it. Short ones recur anyway."""
    if not earlier:
        return frozenset()
    words, before = (set(_WORD.findall(text[:_COMPARED].lower())) for text in (message, earlier))
    alike = len(before) >= _FEWEST_WORDS and len(words & before) >= _ALIKE * len(words | before)
    return frozenset({REPEATS} if alike else ())
