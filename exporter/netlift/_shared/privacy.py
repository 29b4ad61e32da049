"""Making text safe to leave the process: secrets out, surrogates out, size bounded."""

import re
from collections.abc import Callable
from functools import lru_cache
from hashlib import blake2b
from string import ascii_letters, digits

REDACTED = "[REDACTED]"
CUT = "[... cut]"
UNCUT = 1 << 40
"""A limit for `redact` that no text reaches."""

# Text past the limit that is still searched, so that a secret lying across the limit is seen whole.
MARGIN = 512

# A token can follow an escape such as \n or a colour code, whose last letter must not hide its start.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=[\d\[]m))"
_TOKEN = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?s:.*?)(?:-----END [A-Z ]{0,50}-----|\Z)"
    rf"|{_START}(?:"
    r"(?:[sprg]k|gsk|xai|hf|npm|pypi|glpat|gh[pousr]|github_pat|xox[a-z]|whsec)[-_][\w-]{12,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{12,}|AIza[\w-]{20,}|ya29\.[\w.-]{20,}"
    r"|eyJ[\w-]{8,}[\w.-]*)",
    re.ASCII,
)
# Every branch starts with a rare literal, which lets `re` skip ahead.
_TOKEN_HINT = re.compile(r"-----B|-[\w-]{12}|_[\w-]{12}|A[KS]IA|AIza|29(?<=ya29)|J(?<=eyJ)", re.ASCII)
_LABELS = ("key", "token", "secret", "pass", "pwd", "credential", "auth", "cookie", "bearer")
_SECRET_NAME = (
    r"(?:(?:api|access|private|secret|signing|account|[_-])keys?|token|secrets?|passw(?:or)?ds?|pwd"
    r"|passphrase|[_-]pass|credentials?|authorization|cookie)"
)
_GAP = r"(?>\s|\\[nrt]){0,9}+"
_LABELLED = re.compile(
    rf"""(?P<label>{_SECRET_NAME}(?:_id)?\\?["']?\s{{0,3}}(?:=>?|:){_GAP}"""
    # A flag and its value, and the same as neighbours in a list.
    rf"""|--[a-z-]{{0,20}}?{_SECRET_NAME} """
    rf"""|(?:--[a-z-]{{0,20}}?{_SECRET_NAME}|authorization|cookie|api-key)\\?["'], ?)"""
    r"""(?:(?P<quote>\\?["'])(?>(?!(?P=quote))(?:\\.|[^\n\\]))++"""
    r"""|(?<=cookie: )[^\n"'\\]++|\[(?!REDACTED)[^\]]*+\]?"""
    r"""|(?:(?:bearer|basic|token) )?[^\s"'\\,;&{}\[\]]++)"""
    r"|(?P<scheme>bearer )[\w.~+/=-]{8,}+",
    re.IGNORECASE,
)
_LOGIN_FLAG = re.compile(
    r"""(?P<flag> (?:-u|--user)[ =](?=[^\s:]{1,99}+:)"""
    r"""|\b(?:mysql\w{0,9}|sshpass)\b[^\n]{0,200}? -p ?+)[^\s\\]++"""
)
_URL_LOGIN = re.compile(r"(?<=://)[^\s/@\"]{1,256}+(?=@)")
_EMAIL = re.compile(
    r"(?:(?<![\w.+\\-])|(?<=\\[nrt])|(?<=\\)(?![nrt]))[\w.+-]++(?:@|%40)[\w-]++(?>\.[\w-]++)++"
)
_RANDOM_RUN = re.compile(r"(?<![A-Za-z0-9+])[A-Za-z0-9+]{32,}+={0,2}")
# Turns that pattern's characters into x, so that a plain search tells whether it can match.
_SHAPE = bytes.maketrans(f"{ascii_letters}{digits}+".encode(), b"x" * 63)


def redact(text: str, limit: int, hook: Callable[[str], str] | None = None) -> str:
    """`text` without keys, tokens and emails, in at most `limit` bytes of UTF-8."""
    if len(text) > limit + MARGIN:
        text = whole_words(text, limit + MARGIN) + CUT
    text = _without_secrets(text)
    return fit(text if hook is None else hook(text), limit)


def _without_secrets(text: str) -> str:
    # Each pattern runs only after a cheap sign that it could match; most values show none.
    if _TOKEN_HINT.search(text):
        text = _TOKEN.sub(REDACTED, text)
    if " -u" in text or " -p" in text or " --user" in text:
        text = _LOGIN_FLAG.sub(rf"\g<flag>{REDACTED}", text)
    if "@" in text or "%40" in text:
        text = _EMAIL.sub(REDACTED, _URL_LOGIN.sub(REDACTED, text))
    lowered = text.lower()
    for label in _LABELS:
        if label in lowered:
            text = _LABELLED.sub(rf"\g<label>\g<quote>\g<scheme>{REDACTED}", text)
            break
    if len(text) >= 32 and b"x" * 32 in text.encode(errors="replace").translate(_SHAPE):
        return _RANDOM_RUN.sub(_unless_plain, text)
    return text


def _unless_plain(run: re.Match[str]) -> str:
    """A long run that mixes letters and digits is taken for a key; a long word or number is not."""
    return run[0] if run[0].isalpha() or run[0].isdigit() else REDACTED


def whole_words(text: str, length: int) -> str:
    """The start of `text`, without the word that `length` would split: half a secret matches no pattern."""
    floor = max(0, length - MARGIN // 2)
    end = max(text.rfind(" ", floor, length), text.rfind("\n", floor, length))
    return text[: end + 1] if end >= 0 else text[:floor]


def fit(text: str, limit: int) -> str:
    """`text` as valid UTF-8 of at most `limit` bytes, marked if it was cut."""
    if len(text) <= limit and text.isascii():
        return text
    encoded = text[: limit + 1].encode(errors="replace")
    if len(encoded) <= limit:
        return encoded.decode()
    return encoded[: limit - len(CUT)].decode(errors="ignore") + CUT


def identifier(value: object, limit: int = 200) -> str:
    """A name or id as valid UTF-8 of bounded size. Distinct values stay distinct."""
    text = value if type(value) is str else str(getattr(value, "value", value))
    fitted = fit(text, limit)
    if fitted == text:
        return text
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()
    return f"{fit(text, limit - 17)}~{digest}"


def message_hash(key: bytes, session: str, message: str) -> str:
    """Of the key and the message, both for this session alone. Only hashes under one key can be compared."""
    ends = f"{len(message)}\0{message[:MARGIN]}\0{message[-MARGIN:]}"
    return f"{call_hash(key, session, '')[:8]}:{call_hash(key, session, ends)}"


def call_hash(key: bytes, name: str, arguments: str) -> str:
    """Equal for equal calls, and useless for guessing the arguments without `key`."""
    call = f"{name}\0{arguments}".encode(errors="surrogatepass")
    # Copying a hash is quicker than setting one up.
    digest = _keyed(key).copy()
    digest.update(call)
    return digest.hexdigest()


@lru_cache(maxsize=16)
def _keyed(key: bytes) -> blake2b:
    return blake2b(key=key[:64], digest_size=8)
