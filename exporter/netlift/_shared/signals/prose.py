"""Separates what a person wrote from what they pasted, and cuts it into clauses of words."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

# People put their verdict before or after a long paste, and reading only the ends bounds the time.
_HEAD = 2000
_TAIL = 1000

_ERROR_LINE = re.compile(
    r"Traceback \(most recent call last\)"
    r"|(?:Error|Exception)(?:\[\w{1,8}\])?: "
    r"|^[ \t]{0,8}(?:error(?:\[\w{1,8}\]| TS\d{1,5})?:|fatal:|panic:)"
    r"|^[ \t]{0,8}(?:ERROR\b|FAIL(?:ED)?\b|npm ERR!|Uncaught )"
    r"|:\d{1,6}: (?:fatal )?error"
    r"|: (?:command not found|No such file or directory|Permission denied)"
    r"|Segmentation fault",
    re.MULTILINE,
)
# Each of those has one of these, for which `re` can skip ahead.
_ERROR_SIGN = re.compile(r":|Traceback|ERR|FAIL|Uncaught|Segmentation")
_PASTED_LINE = re.compile(r"(?: {4}|\t|[>$] |  File \")(?![ \t]{0,16}[-*\d])")
_QUOTED = re.compile(r"`[^`\n]{1,200}`|\"[^\"\n]{1,200}\"|“[^”\n]{1,200}”|https?://\S+")
_COMMAND = re.compile(r"\s{0,8}/([A-Za-z][\w:-]{0,60})(?!\S)")
_SOURCE_FILE = re.compile(r"\.(?:py|[jt]sx?|go|rs|java|kt|rb|php|cs|cpp|swift|sh|sql|css|vue|toml|ya?ml)\b")
# Paths and dotted names stay one word, so that "errors.py" is not "errors". Han has no spaces.
_TOKEN = re.compile(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+(?:[./-][^\W\u4e00-\u9fff]+)*|[^\w\s'()*]|\n")
# What parts those tokens in ASCII of lower case, where splitting is twice as quick.
_ASCII_SIGN = re.compile(r"([^a-z0-9_ ](?:(?<![./-])|(?!\w)|(?<!\w.)))", re.ASCII)
_NO_TOKENS = bytes.maketrans(b"()*\t\v\f\r\x1c\x1d\x1e\x1f", b" " * 11)
_STOPS = frozenset(".!?;\n。！？；…")
_PAUSES = frozenset(",:-–—，：、")
_CONTRASTS = frozenset({"but", "however", "though", "although", "mas", "但"})
_BREAKS = _STOPS | _PAUSES | _CONTRASTS
_QUESTION_MARKS = frozenset("?？吗嗎")
# Many who write Chinese type a space for a comma.
_HAN_GAP = re.compile(r"(?<=[\u4e00-\u9fff]) (?=[\u4e00-\u9fff])")


@dataclass(slots=True)
class Clause:
    words: tuple[str, ...]
    asks: bool


class Prose(NamedTuple):
    clauses: list[Clause]
    has_code: bool
    has_error: bool
    names_source_file: bool
    typed: str
    """The text without what was pasted."""
    command: str
    """The name of the slash command that the message is, if it is one."""
    words: list[str]
    """Those of all the clauses."""


def read_prose(message: str) -> Prose:
    typed: list[str] = []
    has_code = has_error = fenced = False
    read = _ends(message)
    may_have_error = _ERROR_SIGN.search(read) is not None
    for line in read.splitlines():
        fences = line.count("```")
        error = _ERROR_LINE.search(line) if may_have_error else None
        has_error = has_error or bool(error)
        if fenced or fences or _PASTED_LINE.match(line):
            has_code = True
            if fences and not fenced:
                typed.append(line.partition("```")[0])
            fenced ^= fences % 2 == 1
        else:
            typed.append(line[: error.start()] if error else line)
    text = "\n".join(typed)
    may_quote = "`" in text or '"' in text or "“" in text or "://" in text
    clauses = clauses_of(_QUOTED.sub(" _ ", text) if may_quote else text)
    command = found[1].lower() if (found := _COMMAND.match(text)) else ""
    names_source_file = bool(_SOURCE_FILE.search(text))
    return Prose(
        clauses, has_code or "`" in text, has_error, names_source_file, text, command, words_in(clauses)
    )


def words_of(text: str) -> list[str]:
    """Apostrophes are dropped, since half of all people type "dont"."""
    text = text.lower().replace("'", "").replace("’", "")
    if not text.isascii():
        return _TOKEN.findall(text)
    parts = _ASCII_SIGN.split(text.encode().translate(_NO_TOKENS).decode())
    return list(filter(None, " ".join(parts).split(" ")))


def words_in(clauses: Iterable[Clause]) -> list[str]:
    words: list[str] = []
    for clause in clauses:
        words += clause.words
    return words


def _ends(message: str) -> str:
    if len(message) <= _HEAD + _TAIL:
        return message
    head, tail = message[:_HEAD], message[-_TAIL:]
    # The unread middle may open or close a fence; a whole message is taken to close all of its own.
    fence = "```\n" if (head.count("```") + tail.count("```")) % 2 else ""
    return f"{head}\n{fence}{tail}"


def clauses_of(text: str) -> list[Clause]:
    clauses: list[Clause] = []
    words: list[str] = []
    for token in (*words_of(text if text.isascii() else _HAN_GAP.sub(",", text)), "."):
        if token not in _BREAKS:
            words.append(token)
            continue
        if words:
            clauses.append(Clause(tuple(words), token in _QUESTION_MARKS or words[-1] in _QUESTION_MARKS))
        words = [token] if token in _CONTRASTS else []
    return clauses
