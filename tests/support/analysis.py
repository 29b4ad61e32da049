from netlift_estimator._analysis import analyse
from netlift_estimator._model.table import tables_of


def report_on(rows, young=(), **options):
    return analyse(tables_of(rows, young), **options)
