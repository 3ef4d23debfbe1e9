"""Writes the package's functions, methods, types and report classes from the C++ definitions.

usage: python_api.py NATIVE_MODULE PACKAGE_DIR

The result is plain, typed Python, so editors, mypy and help() need nothing else.
"""

import importlib.util
import json
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

type Definition = dict[str, Any]

HEADER = """# Made by tools/python_api.py from the definitions in include/lakekey.
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, Never, TypeAlias, TypedDict

if TYPE_CHECKING:
    from threading import Event
"""
#: Where a function differs from its command, or has more to say.
DOCS = {
    "check": "Tell whether keys hold. A broken key gives a report that is false, and no exception.",
    "dedup": "Leave one row for each key: in `output`, in place, or else in the report.",
    "cat": "Copy rows to `output`, or else read them into the report.",
    "get": "Look rows up by their keys. A missing key gives a report that is false.",
    "diff": "Compare two sources, or two versions of a table, by key. The report is false if they "
    "differ, and holds the changes unless they go to `output`.",
    "cdc": "Apply change events that arrive in any order. With `follow`, until `stop` is set.",
    "forget": "Erase keys with every copy of their rows, or without `apply` give the plan. What "
    "is left is in the report's `remaining`, and raises no exception.",
    "stream": "Append the first row of each key in a window: `once`, or else until `stop` is set.",
    "sql": "Run SQL, or a file of it, over `tables` and the lake. Raise ViolationError for a query "
    "that duplicates would make wrong.",
    "run": "Run a pipeline in Databricks SQL. If a step fails, the exception has the `report`.",
    "audit": "Find the duplicates, orphans and risky joins of a whole lake. A violated declared "
    "key gives a report that is false, and no exception.",
    "watch": "Check each new commit in a lake: `once`, or else until `stop` is set. A broken key "
    "gives a report that is false, and no exception.",
}
#: The report classes that have a base of their own in _report.py.
BASES = {"SqlReport": "QueryRows", "ProfileReport": "StatisticsRows"}
#: Those whose base is another report class.
DERIVED = {"CdcReport": "MergeReport"}
#: What checks an argument that may be rows, or that must be no other kind of value.
CONVERTERS = {
    "Keys": "_values.as_keys",
    "Path": "os.fspath",
    "Paths": "_values.as_paths",
    "Source": "_values.as_source",
    "Streams": "_values.as_streams",
    "str": "str",
}
#: The aliases of choices whose keyword another command has, with other words.
ALIASES = {("enforce", "warn"): "GateMode"}
#: The keywords of sql, apart from those of its output, that are no settings of a Session.
PER_QUERY = ("query", "lake", "tables", "explain")
STOP = {"keyword": "stop", "help": "Setting it ends the call, as Ctrl-C ends the command"}
ON_BATCH = {"keyword": "on_batch", "help": "Gets the report of each batch, on the calling thread"}
#: Follows `ties`, and stands for the keywords of its section.
RULE = {"keyword": "rule", "type": "WinnerRule", "help": "Or all of those as one lakekey.Rule"}
STOP_TYPE = '"Event | None"'


def keywords_of(command: Definition) -> list[Definition]:
    options = []
    for option in command["options"]:
        options += [option] if option["keyword"] else []
        options += [option | RULE] if option["keyword"] == "ties" else []
    return options


def alias_of(choice: Definition) -> str:
    usual = str(choice["keyword"]).title().replace("_", "")
    return ALIASES.get(tuple(choice["words"]), usual)


def literal_alias(choice: Definition) -> str:
    values = [int(word) if word.isdigit() else word for word in choice["words"]]
    return f"{alias_of(choice)}: TypeAlias = Literal{values}\n"


def type_of(option: Definition, prefix: str) -> str:
    name: str = option["type"].replace("Output", "Path")
    if name in ("bool", "int", "str"):
        return name
    return prefix + (alias_of(option) if name == "Literal" else name)


def is_flag(option: Definition) -> bool:
    return option["type"] == "bool" and not option["words"]


def optional_type_of(option: Definition, prefix: str = "") -> str:
    return "bool" if is_flag(option) else f"{type_of(option, prefix)} | None"


def parameter(option: Definition, is_required: bool, in_method: bool) -> str:
    """In a method a flag may be None too, so that False can override the handle's default."""
    typed = f"{option['keyword']}: {type_of(option, 'o.')}"
    if is_required:
        return typed
    return f"{typed} = False" if is_flag(option) and not in_method else f"{typed} | None = None"


def docstring(summary: str, options: Iterable[Definition]) -> str:
    lines = [*textwrap.wrap(summary, 96), "", "Args:"]
    for option in options:
        text = f"{option['keyword']}: {option['help']}"
        lines += textwrap.wrap(text, 96, initial_indent=" " * 4, subsequent_indent=" " * 8)
    text = textwrap.indent("\n".join(lines), " " * 4).lstrip()
    return '"""' + text.replace("\\", "\\\\") + '\n    """'


def definition(name: str, parameters: list[str], returns: str, doc: str, body: str) -> str:
    # A type checker refuses any other keyword, and a call raises UsageError with the nearest one.
    signature = "".join(f"    {each},\n" for each in [*parameters, "**unknown: Never"])
    return f"def {name}(\n{signature}) -> {returns}:\n    {doc}\n    {body}\n"


def function(name: str, command: Definition, place: str = "") -> str:
    """The first option is always positional and required, as the lake of a server is. With a
    `place`, this is a method of the handle that stands for that keyword."""
    first = keywords_of(command)[0]
    options = [option for option in keywords_of(command) if option["keyword"] != place]
    positional = [option for option in options if option is first or option["is_positional"]]
    parameters = ["self"] if place else []
    parameters += [
        parameter(o, o is first or o["is_required"] or o["type"] == "Keys", bool(place))
        for o in positional
    ]
    parameters.append("*")
    parameters += [
        parameter(o, o["is_required"], bool(place)) for o in options if o not in positional
    ]
    arguments = [repr(name), *([repr(place)] if place else []), "locals()"]
    arguments += [
        f"{option['keyword']}={CONVERTERS[option['type']]}({option['keyword']})"
        for option in options
        if option in positional or option["type"] == "Streams"
    ]
    if command["report"]:
        returns = f"reports.{command['report']}"
        body = (
            f"return {'self._call' if place else '_call.call'}({returns}, {', '.join(arguments)})"
        )
        if command["has_batches"]:
            parameters.append(f"on_batch: Callable[[{returns}], object] | None = None")
            options.append(ON_BATCH)
        parameters.append(f"stop: {STOP_TYPE} = None")
        options.append(STOP)
    else:
        returns, body = "None", f"_call.run_server({', '.join(arguments)})"
    doc = docstring(DOCS.get(name, f"{command['summary']}."), options)
    group, _, verb = name.rpartition(" ")
    # The functions table.history and key.add are the methods history and add_key.
    own_name = f"{verb}_{group}" if place and group not in ("", "table") else verb
    return definition(own_name, parameters, returns, doc, body)


def handle_class(name: str, place: str, defaults: list[Definition], methods: list[str]) -> str:
    parameters = ["self", place, "*", *(parameter(option, False, True) for option in defaults)]
    doc = docstring("Reads nothing. The keywords are defaults for the methods.", defaults)
    body = f"self._open({place.partition(':')[0]}, locals())"
    members = [definition("__init__", parameters, "None", doc, body), *methods]
    return f"class {name}(Handle):\n" + textwrap.indent("\n".join(members), " " * 4)


def methods_module(commands: Definition) -> list[str]:
    """A Table has the commands that start with a table or a source, a Session those with a lake."""
    of_table, of_session = [], []
    for name, command in commands.items():
        keywords = [option["keyword"] for option in keywords_of(command) if command["report"]]
        if keywords and keywords[0] in ("table", "source"):
            of_table.append(function(name, command, keywords[0]))
        elif "lake" in keywords:
            of_session.append(function(name, command, "lake"))
    settings = [
        option
        for option in keywords_of(commands["sql"])
        if option["keyword"] not in PER_QUERY and option["section"] not in ("Output", "Delta table")
    ]
    general = [option for option in settings if option["section"] == "General"]
    imports = "from lakekey import _values, reports\nfrom lakekey import options as o\n"
    return [
        f'"""The commands as methods."""\n{HEADER}{imports}from lakekey._handle import Handle\n',
        handle_class("TableMethods", "path: o.Path", general, of_table),
        handle_class("SessionMethods", 'lake: o.Path = "."', settings, of_session),
    ]


def functions_module(summary: str, commands: Definition) -> list[str]:
    imports = "from lakekey import _call, _values, reports\nfrom lakekey import options as o\n"
    return [f'"""{summary}."""\n{HEADER}{imports}', *(function(*item) for item in commands.items())]


def options_module(commands: Definition) -> list[str]:
    """Also has the keywords that functions such as assert_unique and merge_sink pass on."""

    def named(command: str, *sections: str) -> list[Definition]:
        options = [each for each in keywords_of(commands[command]) if not each["is_positional"]]
        return [each for each in options if not sections or each["section"] in sections]

    in_cdc = {option["keyword"] for option in named("cdc")}
    groups = {
        "Rule": named("merge", "Which row wins"),
        "General": named("check", "General"),
        "Reading": named("check", "Input", "General"),
        "Changing": [option for option in named("merge") if option["keyword"] in in_cdc],
        "MergeOptions": named("merge"),
        "CdcOptions": named("cdc"),
    }
    every = [option for command in commands.values() for option in command["options"]]
    choices = [option for option in every if option["type"] == "Literal"]
    aliases = {type_of(option, "") for option in every if option not in choices}
    parts = [f'"""The types of arguments, and keywords that several functions share."""\n{HEADER}']
    parts[0] += "from lakekey._rule import Rule as _Rule\n"
    parts.append("WinnerRule: TypeAlias = _Rule\n")
    for alias in sorted(aliases - {"bool", "int", "str"} | {"ArrowStream"}):
        parts[0] += f"from lakekey._values import {alias} as {alias}\n"
    # Two choices of one name and different words would be two lines, which mypy refuses.
    parts.append("".join(sorted(set(map(literal_alias, choices)))))
    for name, options in groups.items():
        fields = [f"    {option['keyword']}: {optional_type_of(option)}\n" for option in options]
        fields += [] if name == "Rule" else [f"    stop: {STOP_TYPE}\n"]
        parts.append(f"class {name}(TypedDict, total=False):\n{''.join(fields)}")
    return parts


def reports_module(commands: Definition, reports: Definition) -> list[str]:
    with_rows = {
        command["report"]
        for command in commands.values()
        if any(option["type"] == "Output" for option in command["options"])
    }
    parts = [f'"""What the functions return. The attributes are the JSON\'s fields."""\n{HEADER}']
    for name in ("Record", "Report", "RowsReport", *BASES.values()):
        parts[0] += f"from lakekey._report import {name} as {name}\n"
    for name, types in reports.items():
        base = (BASES | DERIVED).get(name, "RowsReport" if name in with_rows else "Report")
        fields = (types | {"warnings": "list[str]"}).items()
        parts.append(f"class {name}({base}):\n{''.join(f'    {n}: {t}\n' for n, t in fields)}")
    return parts


def main(native: Path, package: Path) -> None:
    spec = importlib.util.spec_from_file_location("_native", native)
    if spec is None:
        sys.exit(f"{native} is no module")
    definitions = json.loads(importlib.util.module_from_spec(spec).definitions())
    commands = definitions["commands"]
    groups = {name for name, command in commands.items() if not command["options"]}
    ungrouped = {name: each for name, each in commands.items() if name.split()[0] not in groups}
    modules = {
        "options": options_module(commands),
        "reports": reports_module(commands, definitions["reports"]),
        "_commands": functions_module("A function for each command", ungrouped),
        "_methods": methods_module(commands),
    }
    for group in groups:
        members = {name: each for name, each in commands.items() if name.startswith(f"{group} ")}
        modules[group] = functions_module(commands[group]["summary"], members)
    for name, parts in modules.items():
        (package / f"{name}.py").write_text("\n\n".join(parts))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
