"""How long a large table takes to tidy, the first time and again."""

import argparse
import csv
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from openpyxl import Workbook

from knowledge.sheets import stage


def made_up(folder: Path, count: int) -> list[Path]:
    rows = [["day", "region", "item", "count", "price", "note"]]
    rows += [[f"2024-03-{n % 28 + 1:02}", f"r{n % 9}", f"i{n % 997}", n % 50, n % 900 / 4, "ok"] for n in range(count)]
    with (folder / "sales.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Sales")
    for row in rows:
        sheet.append(row)
    book.save(folder / "sales.xlsx")
    return [folder / "sales.csv", folder / "sales.xlsx"]


def seconds_to_stage(path: Path, count: int) -> float:
    started = time.perf_counter()
    (staged,) = stage({path.name: path}, path.parent / "inputs")
    assert staged.tables[0].row_count == count
    return time.perf_counter() - started


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int)
    count = parser.parse_args().rows
    with TemporaryDirectory() as folder:
        for path in made_up(Path(folder), count):
            first, again = (seconds_to_stage(path, count) for _ in range(2))
            print(f"{path.suffix}: {first:.1f} s, then {again:.2f} s")
