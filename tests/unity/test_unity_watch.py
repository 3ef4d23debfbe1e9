import pytest
from delta_tables import append, rows

pytestmark = pytest.mark.xdist_group("s3")


def test_a_schema_is_watched_by_the_catalogs_constraints(lakekey, on_disk, gateway, tmp_path):
    append(tmp_path / "sales", id=list(range(20)))
    on_disk.register("sales")
    assert lakekey.json("watch", on_disk.url, "--once")["keys"] == 0
    constraints = [{"primary_key_constraint": {"name": "pk", "child_columns": ["id"]}}]
    path = f"tables/main.{on_disk.name}.sales"
    gateway.edit(path, lambda info: info.update(table_constraints=constraints))
    report = lakekey.json("watch", on_disk.url, "--once")
    assert (report["tables"], report["keys"]) == (1, 1)

    append(tmp_path / "sales", id=[3])
    report = lakekey.json("watch", on_disk.url, "--once", "--repair")
    assert [alert["alert"] for alert in report["alerts"]] == ["broken", "repaired", "fixed"]
    assert len(rows(tmp_path / "sales")) == 20
    removed = lakekey("cat", on_disk / "lakekey_removed_sales", "--format", "csv").stdout
    assert removed.splitlines()[1].startswith("3,duplicate,")
