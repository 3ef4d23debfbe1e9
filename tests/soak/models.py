"""What each table must hold, as plain lists of rows. A row is (k, v, id), and ids are unique."""

from collections import Counter
from itertools import groupby, pairwise


def winners(rows):
    """By the rule --latest v,id."""
    return list({row[0]: row for row in sorted(rows, key=lambda row: row[1:])}.values())


def newest(rows):
    """By the rule --latest id."""
    return list({row[0]: row for row in sorted(rows, key=lambda row: row[2])}.values())


def merged(rows, batch, deletes=False):
    """None if the table already repeats a key. With `deletes`, an odd id deletes its key."""
    if len(winners(rows)) < len(rows):
        return None
    kept = winners(rows + batch)
    return [row for row in kept if not (deletes and row in batch and row[2] % 2)]


def current(events):
    """SCD 1 of events whose sequence is their id, as (k, v). A v of 0 is a delete."""
    return [(k, v) for k, v, _ in newest(events) if v]


def versions(events):
    """SCD 2 of the same, as (k, v, start, end)."""
    rows = []
    for k, own in groupby(sorted(events, key=lambda event: event[::2]), lambda event: event[0]):
        starts = [(v, next(run)[2]) for v, run in groupby(own, lambda event: event[1])]
        for (v, start), (_, end) in pairwise([*starts, (None, None)]):
            rows += [(k, v, start, end)] if v else []
    return rows


def firsts(rows, earlier):
    """One copy of each row that is not among the earlier ones."""
    return list(set(rows) - set(earlier))


def repeats(rows):
    """All copies but one."""
    return list((Counter(rows) - Counter(set(rows))).elements())


def replica(source, held):
    """One row for each key. Of a key's several copies it may be any, so the one held is taken."""
    return list({row[0]: row for row in sorted(source, key=lambda row: row in held)}.values())
