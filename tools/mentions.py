"""Checks that messages carry the options and commands that they name as data.

usage: mentions.py SOURCE_DIR INCLUDE_DIR

A flag or a command in a string literal must stand between backticks in the format of Msg or
RefuseIf, so that Python can spell it as a keyword or a call. It must also be defined.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|'(?:\\.|[^'\\\n])'|(?P<call>[\w.]*)\(|(?P<close>\))"""
    r"""|(?P<literal>(?:(?:R"(\w*)\(.*?\)\4"|"(?:\\.|[^"\\\n])*")\s*)+)""",
    re.DOTALL,
)
FLAG = re.compile(r"(?<![\w-])(?:--[a-z][a-z-]*|-o)(?![\w-])")
#: Text that only a shell shows, or that is documented as a shell's.
SHELL_FILES = ("cli/main.cc", "cli/completion.cc", "audit/fixes.cc")
#: Markup, stored text and another program's flags, which only look like messages.
OTHER_FILES = ("audit/page.cc", "audit/page_assets.cc", "audit/junit.cc", "unity/login.cc")
STORED = ('"cdc --purge"',)
FORMATTERS = ("Msg", "RefuseIf", "set.RefuseWhen")
#: What comes before the text of a command's help, or before a flag that is only looked up.
HELP = re.compile(r"(\.examples|\.summary|kHelp) =\s*$")
LOOKUP = re.compile(r"(Find\(|Flag\(|[=!]=|name =|\{)\s*$")


def literals(text: str) -> Iterator[tuple[int, str, str]]:
    """The offset and text of each string literal, and the function that it is given to."""
    calls = [""]
    for token in TOKEN.finditer(text):
        if token["call"] is not None:
            calls.append(token["call"])
        elif token["close"]:
            calls.pop()
        elif token["literal"]:
            yield token.start(), re.sub(r'"\s+"', "", token["literal"].strip()), calls[-1]


def violations(sources: dict[Path, str]) -> Iterator[str]:
    everything = "\n".join(sources.values())
    definitions = re.findall(r'set\.\w+\(\s*"(-[\w,-]+)"', everything)
    options = {"--help", *",".join(definitions).split(",")}
    commands = set(re.findall(r'\.name = "([a-z ]+)",\s*\.summary', everything))
    command = re.compile(rf"\blakekey ({'|'.join(commands)})\b")
    for path, text in sources.items():
        if str(path).endswith(OTHER_FILES):
            continue
        for offset, literal, call in literals(text):
            place = f"{path}:{text.count(chr(10), 0, offset) + 1}"
            before = text[max(0, offset - 60) : offset]
            for flag in set(FLAG.findall(literal)) - options:
                yield f"{place}: no command has the option {flag}"
            if call in FORMATTERS:
                for name in set(re.findall(r"`lakekey((?: [a-z]+)+)", literal)):
                    if name.strip() not in commands:
                        yield f"{place}: there is no command{name}"
            prose = re.sub(r"`[^`]*`", "", literal) if call in FORMATTERS else literal
            is_exempt = (
                str(path).endswith(SHELL_FILES)
                or (call.startswith("set.") and call not in FORMATTERS)
                or literal in STORED
                or HELP.search(before)
                or (literal.strip('"') in options and LOOKUP.search(before))
            )
            if not is_exempt and (named := FLAG.search(prose) or command.search(prose)):
                yield f"{place}: {named[0]} must stand between backticks, in Msg"


if __name__ == "__main__":
    paths = [path for root in sys.argv[1:] for path in sorted(Path(root).rglob("*"))]
    texts = {path: path.read_text() for path in paths if path.suffix in (".h", ".cc")}
    sys.exit("\n".join(violations(texts)) or None)
