"""Finds the few texts that redaction could change, many at a time.

Python's patterns take up to 100 ns a byte to find nothing. RE2 cannot run them, but it finds their signs in
two quick passes. A sign too many only costs time, while one too few would let a secret through.
"""

from collections.abc import Iterable
from itertools import compress

import pyarrow as pa
import pyarrow.compute as pc

# The ends of the names that label a secret. A dot stands for i, which Python also matches with İ and ı.
_LABEL = "(?:keys?|token|secrets?|pass|word|passw(?:or)?ds?|pwd|phrase|ent.als?|zat.on|cook.e)"
_SIGNS = "|".join(
    (
        # Keys and tokens
        r"(?:k|xai|hf|npm|pypi|pat|gh[pousr]|xox[a-z]|whsec)[-_][\w-]{12}|-----BEGIN|A[KS]IA|AIza|ya29|eyJ",
        # Logins and addresses
        r" -[up]| --user|@|%40",
        # Labels and flags, in text and in JSON
        rf"""(?i:{_LABEL}(?:_.d)?(?:\\*["']|\W{{0,4}}[=:])|--[^ ]*{_LABEL} |bearer |"-[up]|"--user)""",
    )
)
# Joined to the others, it would multiply the states of their automaton.
_RANDOM_RUN = "[A-Za-z0-9+]{32}"


def suspects(texts: Iterable[str]) -> set[str]:
    listed = list(texts)
    column = pa.array(listed, pa.large_string())
    found = pc.or_(pc.match_substring_regex(column, _SIGNS), pc.match_substring_regex(column, _RANDOM_RUN))
    return set(compress(listed, found.to_numpy(zero_copy_only=False).tolist()))
