"""What cdc makes of events: the examples of AUTO CDC, and the mistakes known from other tools."""

import pytest
from changing import DELETES, RULE, apply, refuses, start
from delta_tables import load, rows, version
from deltalake import DeltaTable

pytestmark = pytest.mark.also_on("iceberg")

USERS = [
    "124,user_b,Oaxaca,INSERT,1",
    "123,user_a,Monterrey,INSERT,1",
    "125,user_c,Tijuana,INSERT,2",
    "126,user_d,Cancun,INSERT,2",
    "123,,,DELETE,6",
    "125,user_c,Guadalajara,UPDATE,6",
    "125,user_c,Mexicali,UPDATE,5",
    "123,user_a,Chihuahua,UPDATE,5",
]
A, B, C, D = (123, "user_a"), (124, "user_b"), (125, "user_c"), (126, "user_d")
EXAMPLES = {
    "scd 1": ([], [(*B, "Oaxaca"), (*C, "Guadalajara"), (*D, "Cancun")]),
    "truncate": (["--truncate-when=operation = 'TRUNCATE'"], [(*C, "Guadalajara")]),
    "scd 2": (
        ["--scd=2"],
        [
            (*A, "Chihuahua", 5, 6),
            (*A, "Monterrey", 1, 5),
            (*B, "Oaxaca", 1, None),
            (*C, "Guadalajara", 6, None),
            (*C, "Mexicali", 5, 6),
            (*C, "Tijuana", 2, 5),
            (*D, "Cancun", 2, None),
        ],
    ),
    "untracked city": (
        ["--scd=2", "--track-history-except=city"],
        [
            (*A, "Chihuahua", 1, 6),
            (*B, "Oaxaca", 1, None),
            (*C, "Guadalajara", 2, None),
            (*D, "Cancun", 2, None),
        ],
    ),
}


@pytest.mark.parametrize("cuts", [[], [5, 7]], ids=["one run", "three runs"])
@pytest.mark.parametrize("name", EXAMPLES)
def test_the_example_of_auto_cdc(lakekey, name, cuts):
    flags, expected = EXAMPLES[name]
    flags = [*flags, "--key=userId", "--sequence-by=sequenceNum", "--except=operation,sequenceNum"]
    flags.append("--delete-when=operation = 'DELETE'")
    events = USERS + [",,,TRUNCATE,3"] * (name == "truncate")
    for begin, end in zip([0, *cuts], [*cuts, None], strict=True):
        header = "userId,name,city,operation,sequenceNum"
        apply(lakekey, " ".join(events[begin:end]), *flags, header=header)
    assert rows(lakekey.folder / "t") == expected


def test_a_late_event_splits_a_version_of_several_equal_ones(lakekey):
    table = start(lakekey, "--scd=2", "--except=s", events="1,5,A 1,10,A 1,15,A 1,20,C")
    assert rows(table) == [(1, "A", 5, 20), (1, "C", 20, None)]
    assert apply(lakekey, "1,12,B") == {"inserted": 2, "updated": 1}
    assert rows(table) == [(1, "A", 5, 12), (1, "A", 15, 20), (1, "B", 12, 15), (1, "C", 20, None)]


def test_each_version_ends_where_the_next_starts(lakekey):
    for event in ("1,1,red", "1,4,green", "1,7,blue"):
        table = start(lakekey, "--scd=2", "--except=s", events=event)
    assert rows(table) == [(1, "blue", 7, None), (1, "green", 4, 7), (1, "red", 1, 4)]


@pytest.mark.parametrize("step", [1, -1])
def test_an_old_event_neither_overwrites_nor_revives(lakekey, step):
    for events in ["1,8,new 2,9,", "1,3,old 2,4,old"][::step]:
        table = start(lakekey, *DELETES, events=events)
    assert rows(table) == [(1, 8, "new")]


@pytest.mark.parametrize("flags", [[], ["--except=s"], ["--ignore-null-updates"], ["--scd=2"]])
def test_a_batch_that_comes_again_commits_nothing(lakekey, flags):
    table = start(lakekey, *flags, *DELETES, events="1,5,a 2,5,")
    assert apply(lakekey, "1,5,a 2,5,", *DELETES) == {"unchanged": 2}
    assert version(table) == 0


def test_a_dry_run_counts_what_the_run_then_does(lakekey):
    assert apply(lakekey, "1,5,a", *RULE, "--dry-run") == {"inserted": 1}
    assert not (lakekey.folder / "t").exists()
    table = start(lakekey, "--scd=2")
    planned = apply(lakekey, "1,6,z 4,1,d", "--dry-run")
    assert version(table) == 0
    assert planned == apply(lakekey, "1,6,z 4,1,d") == {"inserted": 2, "updated": 1}


def test_a_new_column_is_null_in_the_versions_before_it(lakekey):
    table = start(lakekey, "--scd=2", "--except=s", events="1,5,a")
    assert "--evolve-schema" in refuses(lakekey, "1,7,a,y", header="k,s,x,y", status=2)
    apply(lakekey, "1,7,a,y", "--evolve-schema", header="k,s,x,y")
    apply(lakekey, "1,9,b")
    assert rows(table) == [(1, "a", 5, 7, None), (1, "a", 7, 9, "y"), (1, "b", 9, None, "y")]


def test_a_table_with_rows_can_begin_to_take_events(lakekey):
    table = load(lakekey, "k,s,x\n1,5,a\n2,5,b\n")
    assert "has rows" in refuses(lakekey, "1,4,z", *RULE, "--scd=2", status=2)
    assert apply(lakekey, "1,4,z 2,6,z", *RULE) == {"stale": 1, "updated": 1}
    assert rows(table) == [(1, 5, "a"), (2, 6, "z")]


def test_a_sequence_without_values_does_not_become_text(lakekey):
    assert apply(lakekey, "", *RULE) == {}
    assert "--types" in refuses(lakekey, "1,,a", *RULE, "--quarantine=aside", status=2)
    assert "--types" in refuses(lakekey, "1,,a", *RULE, "--except=s", status=2)
    table = start(lakekey, events="1,9,a")
    apply(lakekey, "1,10,b")
    assert rows(table) == [(1, 10, "b")]


def test_what_a_table_was_made_with_cannot_change(lakekey):
    start(lakekey)
    for flag in ("--key=x", "--sequence-by=x", "--scd=2", "--ignore-null-updates"):
        assert "cannot change" in refuses(lakekey, "1,6,z", flag, status=2)


@pytest.mark.also_on()  # It moves the table's folder.
def test_a_delete_is_forgotten_only_after_its_retention(lakekey):
    retention = "--property=lakekey.cdc.tombstoneRetention="
    for name, flags in (("a", []), ("b", ["--except=s"]), ("c", ["--ignore-null-updates"])):
        table = start(lakekey, *DELETES, *flags, f"{retention}interval 1 day", events="1,5, 2,5,b")
        apply(lakekey, "3,5,c")
        assert apply(lakekey, "1,4,old") == {"stale": 1}
        apply(lakekey, "4,5,d", f"{retention}interval 0 seconds")
        assert apply(lakekey, "1,4,old 2,4,old") == {"inserted": 1, "stale": 1}
        table.rename(lakekey.folder / name)
    assert "interval 2 days" in refuses(lakekey, "1,4,a", *RULE, f"{retention}soon", status=2)


def test_the_example_of_snapshots(lakekey):
    def snapshot(number, lines, *flags):
        return apply(lakekey, lines, f"--snapshot-version={number}", *flags, header="k,a,b")

    snapshot(1, "1,a1,b1 2,a2,b2 4,a4,b4", "--key=k", "--scd=2", "--track-history=a")
    snapshot(2, "2,a2_new,b2 3,a3,b3 4,a4,b4_new")
    assert snapshot(2, "9,z,z") == snapshot(1, "9,z,z") == {}
    assert rows(lakekey.folder / "t") == [
        (1, "a1", "b1", 1, 2),
        (2, "a2", "b2", 1, 2),
        (2, "a2_new", "b2", 2, None),
        (3, "a3", "b3", 2, None),
        (4, "a4", "b4_new", 1, None),
    ]


@pytest.mark.parametrize("scd", [1, 2])
def test_a_snapshot_that_lacks_most_keys_needs_leave(lakekey, scd):
    apply(lakekey, "1,5,a 2,5,b 3,5,c", "--key=k", f"--scd={scd}", "--snapshot-version=1")
    assert "--max-delete 2" in refuses(lakekey, "1,5,a", "--snapshot-version=2", status=1)
    assert "--max-delete 3" in refuses(lakekey, "", "--snapshot-version=2", status=1)
    by_file = ("--snapshot-version=2", "--where=_file <> 'other.csv'", "--max-delete=100%")
    assert "no _file" in refuses(lakekey, "1,5,a", *by_file, status=2)
    assert "differ" in refuses(lakekey, "1,5,a 1,5,z 2,5,b", "--snapshot-version=2", status=1)
    apply(lakekey, "1,5,a", "--snapshot-version=2", "--max-delete=2")
    apply(lakekey, "1,5,z 2,5,b", "--snapshot-version=3")
    history = [(1, "a", 1, 3), (1, "z", 3, None), (2, "b", 1, 2), (2, "b", 3, None)]
    if scd == 1:
        assert rows(lakekey.folder / "t") == [(1, 5, "z"), (2, 5, "b")]
    else:
        found = rows(lakekey.folder / "t", 'k, x, "__START_AT", "__END_AT"')
        assert found == [*history, (3, "c", 1, 2)]


def test_sources_with_their_own_columns_feed_one_table(lakekey):
    table = start(lakekey, "--except=s", "--ignore-null-updates")
    flags = ("--sequence-by=at", "--evolve-schema")
    apply(lakekey, "1,4,early 2,9,late", *flags, header="k,at,y")
    apply(lakekey, "2,7,z")
    assert rows(table) == [(1, "a", "early"), (2, "z", "late"), (3, "c", None)]


def test_a_target_publishes_its_feed_to_the_next(lakekey):
    table = start(lakekey, "--property=delta.enableChangeDataFeed=true")
    follow = ("cdc", "copy", "t", "--change-feed", "--key=k", "--scd=2", "--except=s")
    lakekey(*follow)
    apply(lakekey, "1,6,z 2,6, 3,4,old 4,1,d", *DELETES)
    feed = DeltaTable(table).load_cdf(starting_version=1).read_all()
    assert sorted(
        zip(*(feed[name].to_pylist() for name in ("k", "_change_type")), strict=True)
    ) == [
        (1, "update_postimage"),
        (1, "update_preimage"),
        (2, "delete"),
        (4, "insert"),
    ]
    lakekey(*follow)
    assert rows(lakekey.folder / "copy") == [
        (1, "a", 0, 1),
        (1, "z", 1, None),
        (2, "b", 0, 1),
        (3, "c", 0, None),
        (4, "d", 1, None),
    ]


def test_a_forgotten_delete_condition_does_not_turn_deletes_into_upserts(lakekey):
    flags = ("--delete-when=op = 'D'", "--except=op")
    apply(lakekey, "1,5,a,U 2,5,b,U", *RULE, *flags, header="k,s,x,op")
    assert apply(lakekey, "1,6,a,D", "--except=op", header="k,s,x,op") == {"deleted": 1}
    assert apply(lakekey, "2,7,c") == {"updated": 1}
    assert rows(lakekey.folder / "t") == [(2, 7, "c")]
