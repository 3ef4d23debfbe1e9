"""The lakekey command."""

import os
import sys

from lakekey._call import PROGRAM


def main() -> None:
    os.execv(PROGRAM, ["lakekey", *sys.argv[1:]])


if __name__ == "__main__":
    main()
