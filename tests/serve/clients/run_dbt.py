"""Runs `dbt test` on the server at each URL, and writes how each test ended to results.json.

usage: run_dbt.py URL...

dbt takes seconds to import, so one process serves for all.
"""

import json
import os
import sys
from pathlib import Path
from urllib.parse import urlsplit

os.environ |= {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}

from dbt.cli.main import dbtRunner

project = str(Path(__file__).with_name("dbt"))
flags = ["--project-dir", project, "--profiles-dir", project, "--no-version-check"]
flags += ["--target-path", str(Path("target").absolute()), "--log-path", str(Path.cwd())]
endings = []
for url in sys.argv[1:]:
    os.environ["SHOP_PORT"] = str(urlsplit(url).port)
    run = dbtRunner().invoke(["test", *flags])
    if run.exception:
        raise run.exception
    endings.append({test.node.name: [test.status, test.failures] for test in run.result})
Path("results.json").write_text(json.dumps(endings))
