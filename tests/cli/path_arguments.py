"""Finds the paths among a command's arguments, for a rerun of a test in another place."""

import re
from pathlib import Path


def with_paths(args, folder, replace):
    """A command's arguments, with each path in the folder as `replace` gives it."""
    words = [str(arg).removeprefix(f"{folder}/") for arg in args]
    first = 2 if words[0] in ("key", "table") else 1
    flags = next((i for i, word in enumerate(words) if word.startswith("--")), len(words))
    for i, word in enumerate(words):
        is_path = first <= i < flags or words[i - 1] in ("-o", "--quarantine", "--map", "--child")
        if words[i - 1] == "--references":
            words[i] = re.sub(r"(?<==)[^(]+", lambda found: replace(found[0]), word, count=1)
        elif is_path and not word.startswith("-") and not Path(word).is_absolute():
            words[i] = replace(word)
    return words
