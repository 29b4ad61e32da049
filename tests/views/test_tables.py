import io
import re

import pytest
from rich.console import Console

from netlift_estimator._views.console import plain_table

HEADINGS = "Metric", "Difference", "95% interval", "Sessions", "small*", "large*"
ROW = (
    "Cost per successful task",
    "-$0.0381",
    "-$0.0413 to -$0.0348",
    "1,615 + 2,149",
    "$0.00678 ($0.00660 to $0.00769)",
    "$0.0504 ($0.0497 to $0.0515)",
)


def printed(width):
    table, file = plain_table("Costs", *HEADINGS), io.StringIO()
    table.add_row(*ROW)
    Console(file=file, width=width).print(table)
    return file.getvalue()


def test_no_figure_or_word_breaks_on_any_terminal_that_has_room_for_one():
    for width in range(46, 150):
        text = printed(width)
        assert max(map(len, text.splitlines())) <= width
        assert [text.count(each) for each in ("Costs", *ROW[1:])] == [1] * len(ROW), width
        assert text.count("successful") == text.count("Metric"), width


@pytest.mark.parametrize(("width", "tables"), [(140, 1), (120, 2), (80, 2), (60, 4)])
def test_a_table_goes_on_in_as_few_more_as_it_needs(width, tables):
    assert printed(width).count("Metric") == tables


def test_the_narrowest_terminal_loses_no_digit():
    assert sorted(re.findall(r"\d", printed(40))) == sorted(re.findall(r"\d", "".join(HEADINGS + ROW)))
