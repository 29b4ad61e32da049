"""Who the user of a file is: the folder that it lies in, or else whom the log names."""

import hashlib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from netlift._shared.privacy import identifier
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.ids import is_placeholder
from netlift_estimator._model.notes import Notes


@dataclass(frozen=True, slots=True)
class Users:
    by_file: dict[Path, str] = field(default_factory=dict)
    pseudonyms: bool = False
    """For spans that leave the machine."""

    def of(self, path: Path, stated: str | None = None) -> str | None:
        name = self.by_file.get(path) or stated
        if not name:
            return None
        # macOS spells an accent in a folder's name as a character of its own.
        name = identifier(unicodedata.normalize("NFC", name))
        # A placeholder names nobody, and once hashed it would pass for a person.
        return pseudonym(name) if self.pseudonyms and not is_placeholder(name) else name


def pseudonym(name: str) -> str:
    """It has no secret key, since every machine must arrive at the same one."""
    return f"user-{hashlib.blake2b(name.encode(), digest_size=8, person=b'netlift user').hexdigest()}"


def users_by_folder(files: Sequence[tuple[Path, Path]], level: int, notes: Notes) -> dict[Path, str]:
    """`files` pairs each file with the source that it was found in."""
    found: dict[Path, str] = {}
    for path, source in files:
        folders = path.relative_to(source).parts[:-1]
        if len(folders) >= level:
            found[path] = folders[level - 1]
        else:
            notes.add(
                f"{{n}} file(s) do not lie {level} folder(s) below their SOURCE, so --user-folder does not "
                "name their user",
                str(path),
            )
    if not found:
        raise InputError(
            f"--user-folder {level}: no log lies {level} folder(s) below its SOURCE. "
            "Level 1 is the first folder below it, as in SOURCE/USER/log.jsonl."
        )
    return found
