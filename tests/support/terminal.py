import io

from rich.console import Console

from netlift_estimator._views.terminal import print_report


def report_text(report, width=120):
    file = io.StringIO()
    print_report(report, Console(file=file, width=width, markup=False))
    return file.getvalue()
