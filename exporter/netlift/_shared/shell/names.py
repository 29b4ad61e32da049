"""Which names of programs may leave the process.

No reading of a command can tell a program from data: an unquoted `&` in a password makes its second half
a program, even to the shell. So a name leaves only if it is also known from somewhere other than the command.
"""

import shutil
from collections.abc import Callable
from functools import cache, lru_cache
from importlib.resources import files

from netlift._shared.shell.commands import Step, programs

OTHER = "<other>"
"""Stands for every program whose name stays behind."""
_MOST_PROGRAMS = 8

MayLeave = Callable[[str], bool]


@cache
def _listed() -> frozenset[str]:
    return frozenset(files(__package__).joinpath("program_names.txt").read_text("utf-8").split())


def is_listed(name: str) -> bool:
    return name in _listed()


@lru_cache(maxsize=1024)
def is_listed_or_installed(name: str) -> bool:
    """A team's own tools are on the PATH of the machine where its agent runs or its logs lie."""
    return is_listed(name) or shutil.which(name) is not None


def names_of(found: list[Step], may_leave: MayLeave) -> dict[str, str]:
    """The programs that do most of the work, each with the name under which it leaves."""
    return {name: name if may_leave(name) else OTHER for name in programs(found)[:_MOST_PROGRAMS]}
