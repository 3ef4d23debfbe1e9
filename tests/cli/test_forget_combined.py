"""forget beside further keys, history keys, dedup, renames and restores."""

import pytest
from delta_tables import rows
from forgetting import KEY, forget, holders, kinds, send

AMY = "amy@example.com"


@pytest.mark.also_on("iceberg")
def test_a_value_is_normalized_as_its_key_is(lakekey):
    send(lakekey, "merge", "t", f"id,email 1,zed@Example.com 2,{AMY} 3,bo@x.org", "--key=id")
    key = "--key=lower( TRIM(email))"
    assert lakekey("get", "t", key, " Amy@example.COM", "--columns=id").stdout == "id\n2\n"
    assert lakekey.json("delete", "t", "--key=id,upper(email)", "3,bo@x.org")["deleted"] == 1
    assert forget(lakekey, "t", key, "ZED@example.com")["erased_rows"] == 1
    assert rows(lakekey.folder / "t", "id") == [(2,)]
    # Applying this one to its own value would change it.
    lakekey("get", "t", "--key=lower(email) || lower('X')", f"{AMY}x")


@pytest.mark.parametrize("part", ["id + random()", "_file"])
def test_a_key_must_give_the_same_value_in_every_copy(lakekey, part):
    send(lakekey, "merge", "t", "id 1", "--key=id")
    assert "a key cannot use" in lakekey("forget", "t", "--key", part, "1", status=2).stderr


def test_restoring_a_child_warns_of_its_forgotten_parent(lakekey):
    send(lakekey, "merge", "p", "id 1 2", "--key=id")
    send(lakekey, "merge", "c", "k,p 1,1 2,2", "--key=k")
    lakekey("key", "add", "c", "--references=p=p(id)")
    lakekey("delete", "c", "1")
    assert "orphan" not in lakekey("table", "restore", "c", "--version=1").stderr
    lakekey("delete", "c", "1")
    forget(lakekey, "p", "1")
    assert "has 1 orphan row" in lakekey("table", "restore", "c", "--version=1").stderr


@pytest.mark.also_on("iceberg")
def test_a_blocked_expression_follows_a_rename(lakekey):
    send(lakekey, "merge", "t", f"id,email 1,{KEY} 2,{AMY}", "--key=id")
    forget(lakekey, "t", "--key=lower(email)", KEY)
    lakekey("table", "alter", "t", "--rename=email=mail")
    assert send(lakekey, "merge", "t", "id,mail 9,ZED@example.com")["stale"] == 1


def test_a_restore_neither_unblocks_nor_blocks(lakekey):
    send(lakekey, "merge", "t", "id,v 1,a", "--key=id")
    forget(lakekey, "t", "7")
    lakekey("table", "restore", "t", "--version=0")
    assert send(lakekey, "merge", "t", "id,v 7,b")["stale"] == 1
    lakekey("table", "alter", "t", "--rename=id=n")
    lakekey("table", "restore", "t", "--version=1")
    assert send(lakekey, "merge", "t", "id,v 7,b")["stale"] == 1
    forget(lakekey, "t", "7", "--unblock")
    lakekey("table", "restore", "t", "--version=1")
    assert send(lakekey, "merge", "t", "id,v 7,b")["inserted"] == 1


@pytest.mark.also_on("iceberg")
@pytest.mark.parametrize("writer", ["cat", "cdc"])
def test_all_versions_go_if_the_last_has_the_value(lakekey, writer):
    # The address was that of 2 before it was that of 1.
    versions = [(1, "zed-old@x.org", 1, 5), (1, KEY, 5, ""), (2, KEY, 1, 3), (2, AMY, 3, "")]
    if writer == "cdc":
        events = " ".join(f"{id},{email},{start}" for id, email, start, _ in versions)
        flags = ("--key=id", "--sequence-by=seq", "--scd=2")
        send(lakekey, "cdc", "t", f"id,email,seq {events}", *flags)
    else:
        lines = " ".join(",".join(map(str, each)) for each in versions)
        send(lakekey, "cat", "t", f"id,email,since,until {lines}")
        lakekey("key", "add", "t", "--key=id", "--history=since,until")
    send(lakekey, "merge", "c", "k,id,note 1,1,zed-x 2,2,y", "--key=k")
    lakekey("key", "add", "c", "--references", "id=t(id)")
    assert forget(lakekey, "t", "--key=email", KEY, "--lake", ".")["erased_rows"] == 4
    assert rows(lakekey.folder / "t", "id, email") == [(2, AMY)]
    assert rows(lakekey.folder / "c", "k") == [(2,)]
    assert holders(lakekey.folder) == []


def test_the_row_goes_under_a_key_that_is_an_expression(lakekey):
    send(lakekey, "merge", "t", f"email,phone {KEY},zed-1 {AMY},p2", "--key=lower(email)")
    send(lakekey, "merge", "t", "email,phone ZED@example.com,zed-3")
    forget(lakekey, "t", "--key=phone", "zed-3")
    assert holders(lakekey.folder) == []
    assert send(lakekey, "merge", "t", f"email,phone {KEY},zed-1")["stale"] == 1


@pytest.mark.parametrize(
    ("parents", "children", "referenced"),
    [
        (("2024-01-01", "2024-01-02"), ("2024-01-01T00:00:00", "2024-01-02T00:00:00"), "id"),
        (("2024-01-01T00:00:00", "2024-01-02T00:00:00"), ("2024-01-01", "2024-01-02"), "id"),
        (("Ab", "Cd"), ("ab", "cd"), "lower(id)"),
    ],
)
def test_a_child_may_spell_the_key_differently(lakekey, parents, children, referenced):
    send(lakekey, "merge", "p", "id {} {}".format(*parents), "--key=id")
    send(lakekey, "merge", "c", "k,p 1,{} 2,{}".format(*children), "--key=k")
    lakekey("key", "add", "c", f"--references=p=p({referenced})")
    assert forget(lakekey, "p", parents[0], "--lake=.")["erased_rows"] == 2
    assert rows(lakekey.folder / "c", "k") == [(2,)]


def test_the_hints_for_a_reference_can_be_followed(lakekey):
    send(lakekey, "merge", "p", "id 7 8", "--key=id")
    send(lakekey, "cat", "c", "k,p 1,7 2,8", "--types=p=text")
    hint = lakekey("key", "add", "c", "--references=p=p(id)", status=2).stderr
    lakekey("key", "add", "c", "--references", hint.split("'")[-2])
    export = lakekey("key", "export", "c", "--name=a.b.c")
    assert export.stdout == "" and "left out" in export.stderr
    assert forget(lakekey, "p", "7", "--lake=.")["erased_rows"] == 2
    lakekey("table", "alter", "p", "--rename=id=n")
    assert "key drop c --references p" in lakekey("forget", "p", "8", "--lake=.", status=2).stderr


@pytest.mark.parametrize("map_name", ["merged.csv", "merged.parquet", "merged"])
@pytest.mark.parametrize("key", ["1", "2"])
def test_a_map_of_losers_loses_the_pair(lakekey, map_name, key):
    send(lakekey, "merge", "t", f"id,email 1,{KEY} 2,{KEY} 3,{AMY} 4,{AMY}", "--key=id")
    lakekey("dedup", "t", "--key=email", "--latest=id", "--in-place", "--map", map_name)
    send(lakekey, "merge", "u", "id,label 1,a 2,a", "--key=id")
    lakekey("dedup", "u", "--key=label", "--latest=id", "--in-place", "--map=other.csv")
    report = forget(lakekey, "t", key, "--lake=.")
    assert report["remaining"] == []
    assert [each["table"] for each in report["tables"] if each["role"] == "map"] == [map_name]
    assert lakekey("cat", map_name, "--format=csv").stdout.split()[1:] == [f"3,{AMY},4,{AMY}"]
    assert not [name for name in holders(lakekey.folder) if name.startswith("merged")]
    assert lakekey("cat", "other.csv").stdout.split()[1:] == ["1,a,2,a"]


def test_a_quarantine_may_spell_the_key_differently(lakekey):
    (lakekey.folder / "in.txt").write_text(
        "at,v\n2024-01-01 10:00:00,zed-a\n2024-01-01 10:00:00,zed-b\nsoon,c\nsoon,d\n"
    )
    flags = ("--input-format=csv", "--key=at", "--ties=last", "-o", "-", "--quarantine=q.csv")
    lakekey("dedup", "in.txt", *flags)
    (lakekey.folder / "in.txt").unlink()
    send(lakekey, "merge", "t", "at,v 2024-01-01T10:00:00,zed-b", "--key=at")
    assert forget(lakekey, "t", "2024-01-01 10:00:00", "--lake=.")["erased_rows"] == 2
    assert holders(lakekey.folder) == []
    assert "soon,c" in (lakekey.folder / "q.csv").read_text()


@pytest.mark.parametrize("quarantine", ["q", "q.csv"])
def test_a_quarantined_row_from_before_a_rename_is_reported(lakekey, quarantine):
    flags = ("--key=id", "--ties=last", "--quarantine", quarantine)
    send(lakekey, "merge", "t", "id,v 1,zed-a 1,zed-b 2,c", *flags)
    lakekey("table", "alter", "t", "--rename=id=n")
    assert kinds(forget(lakekey, "t", "2", "--lake=.")) == []
    assert kinds(forget(lakekey, "t", "1", "--lake=.")) == [("quarantine", False)]


def test_a_quarantined_row_may_have_no_value_for_the_key(lakekey):
    send(lakekey, "merge", "t", "id,code 1,a7", "--key=id")
    lakekey("key", "add", "t", "--unique=code[2:]::INT")
    send(lakekey, "merge", "t", "id,code 2,bad 3,b7 4,worse", "--quarantine=q")
    assert forget(lakekey, "t", "--key=code[2:]::INT", "7", "--lake=.")["erased_rows"] == 2
    assert rows(lakekey.folder / "q", "id") == [(2,), (4,)]
    report = send(lakekey, "merge", "t", "id,code 5,bad 6,c7 8,c8", "--quarantine=q")
    assert (report["rejected"], report["stale"], report["inserted"]) == (1, 1, 1)


@pytest.mark.parametrize("quarantine", ["q", "q.jsonl"])
def test_a_quarantine_may_have_the_earlier_type_of_the_key(lakekey, quarantine):
    flags = ("--key=id", "--ties=last", "--quarantine", quarantine)
    send(lakekey, "merge", "t", "id,v 1,zed-a 1,zed-b 2,c", *flags)
    lakekey("table", "alter", "t", "--retype=id=text")
    assert forget(lakekey, "t", "1", "--lake=.")["erased_rows"] == 2
    assert holders(lakekey.folder) == []
