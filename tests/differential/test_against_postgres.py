"""A slice of `./dev differential`."""

import pytest
from pg_comparison import BROKEN, DIFFERENT, SAME, comparing


@pytest.mark.parametrize("first", [0, 600])
def test_statements_give_postgres_s_answer_or_an_error(lakekey_binary, postgres, tmp_path, first):
    with postgres.connect() as judge, comparing(lakekey_binary, tmp_path, judge) as comparison:
        comparison.run(range(first, first + 600))
    failures = comparison.examples[DIFFERENT] + comparison.examples[BROKEN]
    assert not failures, "\n".join(f"{where}: {account}" for account, where in failures)
    assert comparison.total(SAME) > 450
    assert comparison.share_answered() >= 0.95
