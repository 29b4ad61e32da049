"""The programs that a command line runs. This reads just enough shell for that, in bounded time.

Reading stops at syntax too hard to follow. Data can still pass for a program, so `names` says what may leave.
"""

import re
import shlex
from contextlib import suppress
from typing import NamedTuple

from netlift._shared.privacy import redact

_LONGEST_COMMAND = 2000
_TOKEN = re.compile(
    # Taking the space before a token saves trying every kind of token at it.
    r"""(?>(?<!\[\[) )?+(?:(?P<comment>\#[^\n]*+)|(?P<substitution>[<>]\(\))"""
    r"""|(?P<redirect>\d?+(?:&>>?|>&\d?|<&\d?|>>?|<<<|<<-?|<))"""
    r"""|(?P<data>\(\(.*?(?:\)\)|\Z)|(?<==)\([^)]*+\)?|(?<=\[\[)\s.*?(?:\s\]\]|\Z))"""
    r"""|(?P<operator>&&|\|\||[;|&\n()])"""
    r"""|(?P<word>(?>\$'(?>\\.|[^'\\])*+'?|'[^']*+'?|"(?>\\.|[^"\\]++)*+"?|`[^`]*+`?|\$\(\)|\\.|[^\s;|&()<>'"`\\$]++|\$)++))""",
    re.DOTALL,
)
# Without any of these, a command is only words and needs no tokens.
_SYNTAX = re.compile(r"""[#;|&()<>'"`\\\n]""")
_HEREDOC = re.compile(r"""(?<!<)<<(-?) *+\\?(["']?)([\w-]++)\2(?![^\s;&|)>])([^\n]*+)\n""")
_SUBSTITUTION = re.compile(r"[$<>]\(|\$\{")
_MARK = re.compile(
    r"""\\.|\$'(?>\\.|[^'\\])*+'?|'[^']*+'?|`[^`]*+`?|(?<!\S)\#[^\n]*+|[$<>]\(|\$\{|[()}"]""", re.DOTALL
)
_MARK_IN_QUOTES = re.compile(r"""\\.|\$[({]|["]""", re.DOTALL)
_CLOSERS = {"$(": ")", "<(": ")", ">(": ")", "${": "}"}
_VARIABLE = re.compile(r"[A-Za-z_]\w*+=")
_PROGRAM = re.compile(r"\[\[?|[A-Za-z0-9_][A-Za-z0-9_.+-]{0,31}")
_KEYWORDS = frozenset({"if", "then", "elif", "else", "while", "until", "do", "!", "{"})
_NOT_COMMANDS = frozenset({"for", "select", "done", "fi", "}", "function"})
_WRAPPERS = frozenset({"sudo", "env", "time", "timeout", "nice", "nohup", "exec", "stdbuf"})
_WRAPPER_OPTIONS_WITHOUT_VALUE = re.compile(
    r"-[EHin0]*+|--|-\w\w++|--[\w-]++=.*|--(?:foreground|preserve-\w+)"
)
_SHELLS = frozenset({"sh", "bash", "zsh", "dash"})
_INCIDENTAL = frozenset(
    {"cd", "pushd", "popd", "export", "set", "unset", "source", "echo", "printf", "sleep", "true"}
)


class Step(NamedTuple):
    program: str
    arguments: tuple[str, ...]
    joined_by: str
    """The operator before this step; empty on the first."""


def steps(command: str, _depth: int = 0) -> list[Step]:
    text = command[:_LONGEST_COMMAND].replace("\\\n", " ")
    if not _SYNTAX.search(text):
        return _steps_of(text.split(), "", _depth)
    if "<<" in text:
        text = _without_heredocs(text)
    if ("(" in text or "{" in text) and _SUBSTITUTION.search(text):
        text = _emptied_substitutions(text)
    found: list[Step] = []
    words: list[str] = []
    joined_by, is_target = "", False
    for _, _, redirect, _, operator, word in _TOKEN.findall(text):
        if word == "case" and _KEYWORDS.issuperset(words):
            break
        if word and not is_target:
            words.append(word)
        elif operator:
            found += _steps_of(words, joined_by, _depth)
            if words or operator not in "\n()":
                joined_by = operator
            words = []
        is_target = redirect and not redirect[-1].isdigit()
    return found + _steps_of(words, joined_by, _depth)


def _without_heredocs(text: str) -> str:
    start = 0
    while (start := text.find("<<", start)) >= 0:
        if text.startswith("<<<", start):
            start += 3
            continue
        opening = _HEREDOC.match(text, start)
        if opening is None or "<<" in opening[4]:
            return text[:start] + text[start:].partition("\n")[0]
        indent = "\t*+" if opening[1] else ""
        closing = re.compile(f"^{indent}{re.escape(opening[3])}$", re.M).search(text, opening.end())
        text = text[:start] + opening[4] + (text[closing.end() :] if closing else "")
    return text


def _emptied_substitutions(text: str) -> str:
    """`$(...)` and its kin without their insides, where quotes and brackets nest to any depth."""
    kept: list[str] = []
    awaited: list[str] = []
    at = resume = depth = 0
    while mark := (_MARK_IN_QUOTES if awaited[-1:] == ['"'] else _MARK).search(text, at):
        sign, at = mark[0], mark.end()
        if awaited[-1:] == [sign]:
            if len(awaited) == depth:
                resume, depth = mark.start(), 0
            awaited.pop()
        elif sign in _CLOSERS:
            awaited.append(_CLOSERS[sign])
            if not depth:
                kept.append(text[resume:at])
                depth = len(awaited)
        elif sign == '"' or (sign == "(" and awaited[-1:] == [")"]):
            awaited.append(")" if sign == "(" else sign)
    return "".join(kept) + (awaited[depth - 1] if depth else text[resume:])


def _steps_of(words: list[str], joined_by: str, depth: int) -> list[Step]:
    wrapped = skip = False
    for position, word in enumerate(words):
        if skip or word in _KEYWORDS or ("=" in word and _VARIABLE.match(word)):
            skip = False
        elif word in _WRAPPERS:
            wrapped = True
        elif wrapped and word[0] in "-0123456789":
            skip = word[0] == "-" and not _WRAPPER_OPTIONS_WITHOUT_VALUE.fullmatch(word)
        else:
            return _run(word, words[position + 1 :], joined_by, depth)
    return []


def _run(word: str, arguments: list[str], joined_by: str, depth: int) -> list[Step]:
    program = "source" if word == "." else word.strip("'\"").rpartition("/")[2]
    if program in _NOT_COMMANDS or not _PROGRAM.fullmatch(program):
        return []
    if program in _SHELLS and depth < 2 and len(arguments) > 1 and re.fullmatch(r"-\w*c", arguments[0]):
        return steps(_unquoted(arguments[1]), depth + 1)
    if len(program) > 14 and redact(program, 100) != program:
        return []
    return [Step(program, tuple(arguments), joined_by)]


def _unquoted(word: str) -> str:
    # A long script has lost its closing quote to the cut.
    for closing in ("", "'", '"'):
        with suppress(ValueError):
            return " ".join(shlex.split(word + closing))
    return ""


def programs(found: list[Step]) -> list[str]:
    """Distinct program names, those that do the work first: `cd app && make` is a call of make."""
    if len(found) == 1:
        return [found[0].program]
    return sorted({step.program: None for step in found}, key=_INCIDENTAL.__contains__)


def deciding_steps(found: list[Step]) -> list[Step]:
    """The steps whose exit code can be the command's: each pipeline's end in the last `&&` chain."""
    deciding: list[Step] = []
    for step in found:
        if step.joined_by == "|" and deciding:
            deciding.pop()
        elif step.joined_by != "&&":
            deciding.clear()
        deciding.append(step)
    return deciding
