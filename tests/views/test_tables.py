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


def printed(width, headings=HEADINGS, row=ROW):
    table, file = plain_table("Costs", *headings), io.StringIO()
    table.add_row(*row)
    Console(file=file, width=width).print(table)
    return file.getvalue()


def test_no_figure_or_word_breaks_on_any_terminal_that_has_room_for_one():
    for width in range(46, 150):
        text = printed(width)
        assert max(map(len, text.splitlines())) <= width
        assert [text.count(each) for each in ("Costs", *ROW[1:])] == [1] * len(ROW), width
        assert text.count("successful") == text.count("Metric"), width


def test_a_long_name_folds_and_the_figures_stay_whole():
    name = "accounts/fireworks/models/llama-v3p1-405b-instruct"
    for width in range(60, 150, 5):
        text = printed(width, (*HEADINGS[:-1], name), (name, *ROW[1:]))
        assert max(map(len, text.splitlines())) <= width
        assert all(each in text for each in ROW[1:]), width


@pytest.mark.parametrize(("width", "tables"), [(140, 1), (120, 2), (80, 2), (60, 4)])
def test_a_table_goes_on_in_as_few_more_as_it_needs(width, tables):
    assert printed(width).count("Metric") == tables


def test_the_narrowest_terminal_loses_no_digit():
    assert sorted(re.findall(r"\d", printed(40))) == sorted(re.findall(r"\d", "".join(HEADINGS + ROW)))
