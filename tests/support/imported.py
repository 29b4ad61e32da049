"""The spans that `netlift import` makes of files."""

from netlift_estimator._importer.outgoing import Outgoing
from netlift_estimator._readers.files import read_files


def imported_spans(paths, notes, *, content, **options):
    return Outgoing(notes, content=content).spans(read_files(paths, notes, content=content, **options))
