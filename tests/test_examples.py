"""The examples that need an agent, end to end: real tools and a scripted model."""

import json
import re
import sys
from datetime import date, timedelta

import pytest

from helpers import ROOT, write
from scripted import use

pytestmark = pytest.mark.slow


def test_a_flight_is_booked_for_the_clocks_tomorrow_and_only_once_approved(cli, endpoint, set_variables):
    def tomorrow(prompt):
        return str(date.fromisoformat(re.search(r"(\d{4}-\d\d-\d\d) \d\d:", prompt)[1]) + timedelta(days=1))

    bookings = write("bookings.jsonl", "")
    set_variables(PYTHON=sys.executable, BOOKINGS=bookings)
    replies = [
        use("get_current_time"),
        lambda prompt: use("airline__search_flights", origin="Oslo", destination="Rome", date=tomorrow(prompt)),
        lambda prompt: use(
            "airline__book_flight", flight=re.search(r"(\w+) on .* 140 EUR", prompt)[1], date=tomorrow(prompt)
        ),
        "XX205 is booked, for 140 EUR [2].",
    ]
    endpoint.script.set(assistant=replies)
    run = cli("ask", "Book tomorrow's cheapest flight from Oslo to Rome.", "--mcp", ROOT / "examples/flight/mcp.json")
    assert (run.code, bookings.read_text()) == (4, "") and "XX205" in run.err
    assert cli("resume", "--approve", "--strict").code == 0
    day = tomorrow(endpoint.script.heard["assistant"][-1])
    assert json.loads(bookings.read_text()) == {"flight": "XX205", "date": day, "paid": 140}
