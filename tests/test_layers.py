"""The lint that holds the order of the source's folders."""

import pytest

from tools import layers


@pytest.mark.parametrize(
    ("source", "header", "allowed"),
    [
        ("keys/a.cc", "base/b.h", True),
        ("keys/a.cc", "lakekey/options.h", True),
        ("apps/sync/a.cc", "commands/dedup/b.h", True),
        ("commands/cdc/a.h", "commands/cdc/b.h", True),
        ("delta/a.cc", "table/b.h", True),
        ("catalog/unity/a.cc", "delta/b.h", True),
        ("catalog/a.cc", "catalog/unity/b.h", True),
        ("io/a.cc", "catalog/b.h", True),
        ("table/a.cc", "delta/b.h", False),
        ("iceberg/a.cc", "delta/b.h", False),
        ("io/a.cc", "delta/b.h", False),
        ("io/a.cc", "catalog/unity/b.h", False),
        ("query/a.cc", "catalog/path/b.h", False),
        ("base/a.h", "keys/b.h", False),
        ("commands/cdc/a.cc", "commands/merge/b.h", False),
        ("apps/sync/a.cc", "apps/stream/b.h", False),
        ("unlisted/a.cc", "base/b.h", False),
    ],
)
def test_only_earlier_folders_may_be_included(tmp_path, source, header, allowed):
    (tmp_path / source).parent.mkdir(parents=True)
    (tmp_path / source).write_text(f'#include "{header}"\n')
    assert len(list(layers.violations(tmp_path))) == (0 if allowed else 1)


@pytest.mark.parametrize(
    ("source", "text", "allowed"),
    [
        ("delta/a.cc", "namespace lakekey::delta {}", True),
        ("catalog/a.cc", "delta::Log log(path);", True),
        ("io/a.cc", "Format::kDelta", True),
        ("io/a.cc", "delta::Log log(path);", False),
        ("io/a.h", "namespace lakekey::delta { class Log; }", False),
        ("delta/a.cc", "iceberg::Manifest manifest;", False),
    ],
)
def test_only_catalogs_name_a_table_format(tmp_path, source, text, allowed):
    (tmp_path / source).parent.mkdir(parents=True)
    (tmp_path / source).write_text(text)
    assert len(list(layers.violations(tmp_path))) == (0 if allowed else 1)
