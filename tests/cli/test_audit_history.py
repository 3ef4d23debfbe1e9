"""audit recognises SCD 2 tables that declare nothing, and leaves other periods alone."""

import random
import subprocess
from datetime import date, timedelta

import pytest
from auditing import audit, keys, kinds, table, write
from delta_tables import append


def day(n):
    return date(2024, 1, 1) + timedelta(n)


FAR = date(9999, 12, 31)
#: The period's columns, the open end, the days by which an end is early, and any flag.
STYLES = {
    "databricks": ("__START_AT", "__END_AT", None, 0, None),
    "dbt": ("dbt_valid_from", "dbt_valid_to", FAR, 0, None),
    "flagged": ("StartDate", "EndDate", None, 1, "IsCurrent"),
    "effective": ("effective_date", "expiry_date", FAR, 1, None),
    "plain": ("from_date", "to_date", FAR, 0, None),
}


def history(style, key=("customer_id",), unclosed=None):
    """Forty keys, with up to three versions. One may have a version that was never closed."""
    start, end, open_end, early, flag = STYLES[style]
    rows = []
    for n in range(40):
        for version in range(n % 3 + 1):
            is_open = version == n % 3 or (n, version) == (unclosed, 0)
            parts = [n] if len(key) == 1 else [n // 5, n % 5]
            rows.append(
                {"customer_sk": len(rows), **dict(zip(key, parts, strict=True))}
                | {"city": f"c{(n + version) % 7}", start: day(n + 10 * version)}
                | {end: open_end if is_open else day(n + 10 * version + 10 - early)}
                | ({flag: "Y" if is_open else "N"} if flag else {})
            )
    return {name: [row[name] for row in rows] for name in rows[0]}


@pytest.mark.parametrize("style", STYLES)
def test_a_history_is_recognised_and_its_fault_is_found_and_repaired(lakekey, style):
    start, end, _, early, flag = STYLES[style]
    write(lakekey, "customers", **history(style, unclosed=7))
    report = audit(lakekey)
    [finding] = report["findings"]
    assert (finding["kind"], finding["guess"], finding["rows"]) == ("overlapping_history", True, 1)
    assert "customer_id=7" in finding["detail"]
    assert "customer_id=7" not in audit(lakekey, "--no-samples")["findings"][0]["detail"]

    command = finding["command"].replace("lakekey", str(lakekey.binary), 1)
    subprocess.run(command, shell=True, cwd=lakekey.folder, check=True)
    (lakekey.folder / "repaired-customers.parquet").replace(
        lakekey.folder / "lake/customers.parquet"
    )
    repaired = audit(lakekey)
    assert (kinds(repaired), repaired["rows"]) == ([], report["rows"])
    assert keys(repaired) == {"customers": ["customer_sk", f"customer_id,{start}"]}
    found = table(repaired, "customers")["history"]
    assert (found["to"], found["current"], found["inclusive_end"]) == (end, flag, bool(early))


def test_a_business_key_may_have_two_columns(lakekey):
    columns = history("effective", ("store_id", "product_id"), unclosed=7)
    del columns["customer_sk"]
    write(lakekey, "prices", **columns)
    [finding] = audit(lakekey)["findings"]
    assert "store_id=1, product_id=2" in finding["detail"]


def test_two_current_rows_are_found_where_no_version_has_ended(lakekey):
    period = {"__START_AT": [1] * 100 + [2], "__END_AT": [None] * 101}
    write(lakekey, "customers", customer_id=[*range(100), 7], city=["A"] * 100 + ["B"], **period)
    assert kinds(audit(lakekey)) == [("overlapping_history", "customers")]


def test_a_first_snapshot_is_declared_as_a_history_and_then_audited_as_one(lakekey):
    snapshot = lakekey.folder / "lake/customers"
    period = {"dbt_valid_from": [day(0)] * 3, "dbt_valid_to": [FAR] * 3}
    append(snapshot, id=[1, 2, 3], dbt_scd_id=[*"abc"], dbt_is_deleted=["False"] * 3, **period)
    assert audit(lakekey, "--declare")["declarations"] == [
        "lakekey key add lake/customers --key dbt_scd_id",
        "lakekey key add lake/customers --key id --history dbt_valid_from,dbt_valid_to",
    ]
    lakekey("key", "add", snapshot, "--key", "id", "--history", "dbt_valid_from,dbt_valid_to")
    assert audit(lakekey)["findings"] == []
    period = {"dbt_valid_from": [day(1)], "dbt_valid_to": [FAR]}
    append(snapshot, id=[1], dbt_scd_id=["d"], dbt_is_deleted=["True"], **period)
    [finding] = audit(lakekey, status=1)["findings"]
    assert (finding["kind"], finding["violation"]) == ("overlapping_history", True)


def test_ordinary_periods_are_no_history(lakekey):
    rng = random.Random(0)
    count = range(300)
    starts = [day(rng.randrange(60)) for _ in count]
    ends = [rng.choice([None, start + timedelta(rng.randrange(1, 9))]) for start in starts]
    few = [rng.randrange(100) for _ in count]
    write(lakekey, "bookings", booking_id=count, room_id=few, start_date=starts, end_date=ends)
    write(lakekey, "shifts", worker_id=few, site_id=count, start_date=starts, end_date=ends)
    write(lakekey, "policies", number=count, holder_id=few, valid_from=starts, valid_to=ends)
    # Fully booked, with one room let twice and the last guests still there.
    nights = [day(n // 10) for n in count]
    mornings = [day(n // 10 + 1 + (n == 5)) if n < 290 else None for n in count]
    rooms = [n % 10 for n in count]
    write(lakekey, "stays", stay_id=count, room_id=rooms, start_date=nights, end_date=mornings)
    write(
        lakekey,
        "promotion_products",
        promotion_id=[n // 3 for n in count],
        product_id=count,
        valid_from=[day(n // 3) for n in count],
        valid_to=[FAR] * 300,
    )
    report = audit(lakekey)
    assert kinds(report) == []
    assert [each["name"] for each in report["tables"] if each["history"]] == []
