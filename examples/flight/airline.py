"""A made-up airline, as an MCP server over stdio: `python airline.py BOOKINGS_FILE`."""

import datetime
import json
import sys
from pathlib import Path

from mcp.server.fastmcp import FastMCP
from mcp.types import ToolAnnotations

# Every route has these flights, every day.
FLIGHTS = {
    "XX101": {"departs": "08:00", "arrives": "10:15", "price": 180},
    "XX205": {"departs": "13:30", "arrives": "15:45", "price": 140},
    "XX309": {"departs": "19:10", "arrives": "21:25", "price": 210},
}

server = FastMCP("airline")


@server.tool(annotations=ToolAnnotations(readOnlyHint=True))
def search_flights(origin: str, destination: str, date: datetime.date) -> str:
    """The flights between two cities on a date (YYYY-MM-DD), with their prices."""
    return "\n".join(
        f"{number} on {date}: {origin} {flight['departs']} to {destination} {flight['arrives']}, {flight['price']} EUR"
        for number, flight in FLIGHTS.items()
    )


# Not marked read-only, so a client asks before it calls this.
@server.tool()
def book_flight(flight: str, date: datetime.date) -> str:
    """Books a seat on a flight, by its number and date (YYYY-MM-DD), and pays for it."""
    if flight not in FLIGHTS:
        raise ValueError(f"There is no flight {flight}. Search first.")
    price = FLIGHTS[flight]["price"]
    with Path(sys.argv[1]).open("a", encoding="utf-8") as bookings:
        bookings.write(json.dumps({"flight": flight, "date": str(date), "paid": price}) + "\n")
    return f"Booked {flight} on {date} and paid {price} EUR."


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    server.run()
