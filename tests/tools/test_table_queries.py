"""SQL over CSV files: types, what is refused, limits, lineage and charts."""

import asyncio
import csv

import pytest

from tools.tables import CsvTable, Query, QueryError, run_query
from tools.tables.charts import draw
from tools.tables.database import execute

COLUMNS = [("region", "text"), ("price", "number"), ("编号", "id"), ("day", "date")]
ROWS = [["North", "0.1", "007", "2024-01-05"], ["华南", "0.2", "010", "2024-02-01"], ["NA", "", "", ""]]


def table(path, columns, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([[name for name, _ in columns], *rows])
    return CsvTable(path, columns)


@pytest.fixture
def tables(tmp_path):
    return {"sales": table(tmp_path / "sales [1].csv", COLUMNS, ROWS)}


@pytest.fixture
def ask(tables):
    return lambda sql, rows=200: execute(Query(sql, tables, rows))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sql", "row"),
    [
        ("select sum(price) from sales;", ["0.3"]),
        ("select sum(price::double), avg(price) from SALES -- as floats", ["0.3", "0.15"]),
        ("select 编号, month(day) from sales order by price limit 1", ["007", "1"]),
        ("select count(region), count(price) from sales", ["3", "2"]),
        ("select price, price from sales order by price desc nulls last limit 1", ["0.2", "0.2"]),
    ],
)
def test_results_are_exact(ask, sql, row):
    assert ask(sql).rows == [row]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "cells", "type"),
    [
        ("number", ["1", "-2", ""], "BIGINT"),
        ("number", ["1.5", "19.999"], "DECIMAL(38,3)"),
        ("number", ["0.333333333333333", "1e-05"], "DOUBLE"),
        ("number", ["1", "to follow"], "VARCHAR"),
        ("date", ["2024-01-05", "2024-01-06 10:30"], "TIMESTAMP"),
        ("date", ["1/2/2024"], "VARCHAR"),
        ("text", ['a "b",\r\nc', "# d"], "VARCHAR"),
    ],
)
def test_a_column_gets_a_type_only_if_every_cell_fits(tmp_path, kind, cells, type):
    tables = {"my t": table(tmp_path / "t.csv", [('a "b"', kind), ('A "B"', "text")], [[one, "x"] for one in cells])}
    result = execute(Query('select typeof("a ""b"""), count("A ""B""_1") from my_t group by 1', tables, 5))
    assert result.rows == [[type, str(len(cells))]] and result.tables == ["my t"]


@pytest.mark.parametrize(
    "sql",
    [
        "select * from read_text('{private}')",
        "select * from '{private}'",
        "select * from query('select 1')",
        "select * from duckdb_settings()",
        "copy sales to '{private}'",
        "attach '{private}.db'",
        "set enable_external_access = true",
        "load json",
        "delete from sales",
        "select 1; select 2",
        "",
    ],
)
def test_only_a_select_over_the_tables_runs(ask, tmp_path, sql):
    private = tmp_path / "private.csv"
    private.write_text("a\nSECRET\n")
    with pytest.raises(QueryError) as error:
        ask(sql.format(private=private))
    assert "SECRET" not in str(error.value) and private.read_text() == "a\nSECRET\n"
    assert not any(tmp_path.glob("*.db"))


def test_an_unknown_table_is_answered_with_the_known_ones(ask):
    with pytest.raises(QueryError, match='The tables: "sales"'):
        ask("select * from orders")


@pytest.mark.slow
def test_a_long_result_is_marked_as_cut(ask):
    assert ask("from sales", rows=2).is_cut and not ask("from sales", rows=3).is_cut


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select 1545", [False]),
        ("select 1200 + 345 as price from sales", [False]),
        ("select sum(price), count(*), 5, sum(1) from sales", [True, True, False, True]),
        ("select sum(price), count(*) from (values (1200), (345)) t(price)", [False, False]),
        ("with sales as (select 5 as price) select price from sales", [False]),
        ("with t as (select 5 as v, price p from sales) select * from t", [False, True]),
        ("select t.price, s.price from (select 5 as price) t, sales s", [False, True]),
        ("select (select max(price) from sales) - 1, (select 2)", [True, False]),
        ("select sum(price) from sales union all select 1545", [False]),
        ("select price, 0, null from sales union all select 0, price, price from sales", [True, True, True]),
        ("select sum(price) as total, total * 2, rank() over (order by sum(price)) from sales", [True] * 3),
        ("select * exclude (day, 编号) from sales", [True, True]),
        ("select sum(x) from unnest([1200, 345]) t(x)", [False]),
        ("pivot (select region, price from sales) on region in ('North', 'NA') using sum(price)", [True, True]),
        ("select column_name from (describe sales)", [True]),
        ("with recursive t(n) as (select 1 union all select n + 1 from t where n < 3) from t", [False]),
    ],
)
def test_typed_values_do_not_come_from_a_table(ask, sql, expected):
    assert [column.from_table for column in ask(sql).columns] == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sql", "kind", "reason"),
    [
        ("select region, price from sales where false", "bar", "no rows"),
        ("select price, region from sales", "bar", "only numbers"),
        ("select region, -price from sales", "pie", "positive"),
        ("select range, 1 from range(61)", "bar", "61 labels"),
        ("select 'a', price from sales", "line", "one row for each label"),
        ("select 'a', 'b', price from sales", "bar", "several values"),
    ],
)
def test_a_chart_that_would_mislead_is_refused(ask, sql, kind, reason):
    with pytest.raises(QueryError, match=reason):
        draw(ask(sql), kind, "Sales")


@pytest.mark.slow
@pytest.mark.filterwarnings("error")  # a missing glyph is a warning
@pytest.mark.parametrize("kind", ["bar", "stacked_bar", "line", "pie", "scatter"])
def test_each_kind_is_drawn_in_chinese(ask, kind):
    result = ask("select region, price from sales where price > 0")
    assert draw(result, kind, r"销售额 $\x$").startswith(b"\x89PNG")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sql", "limits", "reason"),
    [
        ("select sum(hash(range)) from range(1000000000000)", {"seconds": 1}, "time limit"),
        ("select list(range) from range(100000000)", {"memory_mb": 200}, "memory limit"),
    ],
)
def test_a_query_is_stopped_at_its_limits(tables, sql, limits, reason):
    with pytest.raises(QueryError, match=reason):
        asyncio.run(run_query(Query(sql, tables, 5, **limits)))
