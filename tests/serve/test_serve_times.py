"""Dates, times and intervals give what PostgreSQL gives."""

import datetime as dt
import os
from pathlib import Path
from random import Random

import psycopg
import pyarrow as pa
import pytest
from deltalake import write_deltalake
from pg_comparison import ask
from pg_listed import difference, listed_statements

from tools.serving import serving

TEXTS = int(os.environ.get("LAKEKEY_TEST_TIME_TEXTS", "200"))
DATE_PIECES = """2024-03-10 1/2/03 2024 24 03 5 31 065 99 20240305 240305 1407 140700.5 2024.065
    5.3.2024 mar sept 5-mar-24 Tuesday T J2451187 2:30 02:30:00.123456789 24:00 23:59:60 10:30.5 am
    PM bc at z EST edt MSK LMT dst America/New_York utc+2 Japan +02 -08:00 +0530 allballs epoch"""
AMOUNTS = "1 -3 +4 1.5 -0.5 .25 100 0.0000005 2147483647 1-2 4:05 -4:05:06.5 5:06.5 P1Y P1.5DT2M"
UNITS = "day d hour m sec ms us week mon years decade century ago"
PATTERNS = """YYYY YYY YY Y Y,YYY IYYY IY CC BC Q MM Mon MONTH rm WW W IW DDD IDDD DD D ID Day DY J
    HH HH24 MI SS MS US FF1 FF4 SSSS AM p.m. TZ TZH TZM OF FX yyyy é "Q" T 1"""
#: Local times that some zone skipped or repeated, and years on each side of the zones' tables.
MOMENTS = """unnest('{2024-03-10 02:30, 2024-11-03 01:30, 2024-03-31 01:30, 2024-10-27 02:30,
    2024-04-07 01:45, 2014-10-19 00:30, 2011-12-30 12:00, 1883-11-18 12:01, 1919-07-01, 1945-07-01,
    1975-01-15, 2013-01-15, 2027-01-15, 2040-07-01, 2500-03-14 02:30, 2500-11-07 01:30,
    99999-07-01, 0100-07-01 BC}'::timestamp[])"""


def assert_same(both, statements):
    differences = "".join(difference(both, *statement) for statement in statements)
    assert not differences, differences


@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "Australia/Lord_Howe"])
def test_awkward_expressions_give_the_same_value_type_or_sqlstate(both, zone):
    both.set_zone(zone)
    assert_same(both, [[sql] for sql in listed_statements(Path(__file__).with_name("times.txt"))])


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata"])
def test_every_zone_and_abbreviation_has_the_same_offsets(both, zone):
    both.set_zone(zone)
    names, count = both.judge.execute(
        """SELECT array_agg(name)::text, count(*) FROM (SELECT name FROM pg_timezone_names
           UNION SELECT abbrev FROM pg_timezone_abbrevs) names WHERE name NOT LIKE '%localtime'"""
    ).fetchone()
    assert count > 750
    sql = f"""SELECT z, x AT TIME ZONE z, x AT TIME ZONE 'UTC' AT TIME ZONE z
              FROM unnest($1::text[]) z, {MOMENTS} x"""
    assert_same(both, [(sql, [names])])


@pytest.mark.parametrize(
    "setting",
    [
        *("'europe/dublin'", "'UTC+2'", "'EST5EDT'", "'abc-3def'", "'+02:00'", "-7", "5.5"),
        *(
            "'<+13>-13NZDT,M9.5.0,M4.1.0/3'",
            "'A3B,J60/0,200/-1'",
            "INTERVAL '-08:00' HOUR TO MINUTE",
        ),
        *("'PST'", "'Mars/Olympus'", "'A1B,'", "168", "'A1:00:01'"),
    ],
)
def test_a_session_s_zone_is_named_and_applied_alike(both, setting):
    both.set_zone("UTC")
    theirs, ours = (ask(db, f"SET TIME ZONE {setting}") for db in (both.judge, both.ours))
    assert theirs.state == ours.state
    sql = f"SELECT x::timestamptz, to_char(x::timestamptz, 'TZ OF') FROM {MOMENTS} x"
    assert_same(both, [["SHOW TimeZone"], [sql]])


def test_random_texts_are_read_or_rejected_alike(both):
    both.set_zone("Europe/Moscow")
    random = Random(1)
    statements = []
    for _ in range(TEXTS):
        moment = random.sample(DATE_PIECES.split(), random.randint(1, 2))
        moment.insert(0, random.choice(["", "2012-03-05", "Mar 5"]))
        kind = random.choice(["date", "time", "timestamp", "timestamptz"])
        statements.append((f"SELECT $1::{kind}", [" ".join(moment)]))
        words = [random.choice(pieces.split()) for pieces in (AMOUNTS, UNITS, AMOUNTS, UNITS)]
        statements.append(("SELECT $1::interval", [" ".join(words[: random.randint(1, 4)])]))
    assert_same(both, statements)


def test_random_templates_write_and_read_alike(both):
    both.set_zone("America/St_Johns")
    random = Random(2)

    def item():
        parts = ([""] * 5 + ["FM"], PATTERNS.split(), [""] * 8 + ["th"], ["", " ", " ", "-", ", "])
        return "".join(map(random.choice, parts))

    templates = ["".join(item() for _ in range(random.randint(1, 4))) for _ in range(TEXTS)]
    [array] = both.judge.execute("SELECT %s::text[]::text", [templates]).fetchone()
    sql = f"SELECT f, to_char(x::timestamptz, f) FROM unnest($1::text[]) f, {MOMENTS} x"
    statements = [(sql, [array])]
    for template in templates:
        moment = dt.datetime(1950, 1, 1) + dt.timedelta(days=random.uniform(0, 40_000))
        sql = "SELECT to_timestamp(to_char($1::timestamptz, $2), $2)"
        statements.append((sql, [str(moment), template]))
    assert_same(both, statements)


@pytest.mark.parametrize(
    ("expression", "named"),
    [
        ("'10:00+02'::timetz", "time with time zone"),
        ("current_time", "current_time"),
        ("'294276-01-01'::timestamp", "after 294247-01-10"),
        ("extract(year FROM ts + 'infinity')", "infinite value"),
        ("(CASE WHEN b THEN 'today' END)::date", "only as constants"),
        ("to_char(ts - d, 'IW')", "IW"),
    ],
)
def test_what_is_not_translated_is_refused_by_name(both, expression, named):
    assert not ask(both.judge, f"SELECT {expression} FROM t").error
    answer = ask(both.ours, f"SELECT {expression} FROM t")
    assert answer.state == "0A000"
    assert named in answer.error


def test_a_series_that_never_ends_is_an_error(both):
    sql = "SELECT generate_series(TIMESTAMP 'infinity', 'infinity', '1 day')"
    assert "over 10,000,000 timestamps" in ask(both.ours, sql).error


def test_a_column_that_is_compared_with_a_constant_skips_files(lakekey_binary, tmp_path):
    for year in (1950, 2024):
        moment = dt.datetime(year, 6, 1, 12)
        columns = {"d": [moment.date()], "ts": [moment], "tz": [moment.replace(tzinfo=dt.UTC)]}
        write_deltalake(tmp_path / "t", pa.table(columns), mode="append")
        if year == 1950:
            [old] = (tmp_path / "t").glob("*.parquet")
    old.write_bytes(bytes(old.stat().st_size))
    bounds = [
        "'2024-01-01T00:00:00.123Z'",
        "DATE '2024-03-10'",
        "TIMESTAMP '2024-01-01 10:00'",
        "TO_TIMESTAMP('2024-03-10 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US')",
        "date_trunc('month', now() - INTERVAL '60 years')",
        "current_date - 20000",
    ]
    with serving(lakekey_binary, tmp_path) as server, server.connect() as db:
        db.execute("SET TIME ZONE 'America/New_York'")
        with pytest.raises(psycopg.Error):
            db.execute("SELECT max(d), count(*) FROM t WHERE d + 0 > '2024-01-01'")
        for column in columns:
            for bound in bounds:
                for test in (f">= {bound}", f"BETWEEN {bound} AND now()"):
                    sql = f"SELECT d FROM t WHERE {column} {test}"
                    assert db.execute(sql).fetchall() == [(moment.date(),)], sql


@pytest.mark.parametrize("aggregate", ["sum", "avg"])
def test_the_guard_refuses_or_repairs_an_inflated_interval(serve, db, aggregate):
    alone = f"SELECT {aggregate}(s.amount * INTERVAL '1 minute') FROM sales s"
    joined = f"{alone} JOIN countries c USING (country_id)"
    with pytest.raises(psycopg.errors.CardinalityViolation, match=rf" {aggregate}\(.*amount"):
        db.execute(joined)
    with serve("--on-fanout", "fix") as server, server.connect() as fixing:
        assert fixing.execute(joined).fetchall() == db.execute(alone).fetchall()
