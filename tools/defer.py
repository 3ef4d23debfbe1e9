"""Makes the libraries that few commands need load on first use, as Windows's delay loading does.

usage: defer.py binary LIBRARY_DIR FILE               changes a linked binary in place
       defer.py copies LIBRARY_DIR OUT_DIR NAME...    copies those libraries, and what they load,
                                                      if that changes them

conda-forge's Arrow names every cloud SDK as a dependency, and loading those takes several times as
long as a small command. No code is changed, and nothing moves in the file:

- The library's DT_NEEDED entry becomes a DT_DEFERRED one, which the dynamic linker ignores.
- Each symbol that the library provides becomes weak and unversioned, so it may stay unresolved.
  Its size, which an undefined symbol does not use, becomes the number of that entry, from 1.

A copy also has its references to its own functions resolved, as -Bsymbolic-functions would.
src/base/deferred_libraries.cc does the rest when the program runs.
"""

import os
import shutil
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

#: Prefixes of names. Code that uses more of one than its functions calls LoadDeferred first.
#: glog stays: Arrow's initialisers run before ours, and may log a malformed setting.
DEFERRED = (
    "libabsl",
    "libarrow_compute",
    "libaws",
    "libazure",
    "libbrotli",
    "libbz2",
    "libcrypto",
    "libcurl",
    "libgoogle_cloud",
    "libiconv",
    "libopentelemetry",
    "liborc",
    "libprotobuf",
    "libssl",
)

DT_NEEDED, DT_DEFERRED, DT_VERNEEDNUM = 1, 0x6C6B0001, 0x6FFFFFFF
SHT_RELA, SHT_DYNAMIC, SHT_DYNSYM, SHT_VERNEED, SHT_VERSYM = 4, 6, 11, 0x6FFFFFFE, 0x6FFFFFFF
STB_WEAK, STB_GNU_UNIQUE, STT_FUNC = 2, 10, 2
R_X86_64_64, R_X86_64_GLOB_DAT, R_X86_64_RELATIVE = 1, 6, 8


class Section(NamedTuple):
    header: int
    start: int
    size: int
    link: int
    info: int


class Symbol(NamedTuple):
    number: int
    offset: int
    name: bytes
    binding: int
    is_defined: bool


class Elf:
    """The dynamic linking tables of a 64-bit, little-endian ELF file."""

    def __init__(self, path: Path) -> None:
        self.data = bytearray(path.read_bytes())
        (table,) = struct.unpack_from("<Q", self.data, 0x28)
        size, count = struct.unpack_from("<HH", self.data, 0x3A)
        headers = range(table, table + size * count, size)
        fields = [struct.unpack_from("<4xI16xQQII", self.data, header) for header in headers]
        sections = [Section(at, *each[1:]) for at, each in zip(headers, fields, strict=True)]
        kinds = list(zip((each[0] for each in fields), sections, strict=True))
        self.sections = dict(kinds)
        self.relocations = [section for kind, section in kinds if kind == SHT_RELA]
        self.strings = sections[self.sections[SHT_DYNSYM].link].start

    def string(self, offset: int) -> bytes:
        start = self.strings + offset
        return bytes(self.data[start : self.data.index(0, start)])

    def entries(self, *tags: int) -> Iterator[tuple[int, int]]:
        """The offsets and values of the dynamic section's entries with those tags."""
        section = self.sections[SHT_DYNAMIC]
        for offset in range(section.start, section.start + section.size, 16):
            tag, value = struct.unpack_from("<qQ", self.data, offset)
            if tag in tags:
                yield offset, value

    def libraries(self, *tags: int) -> list[str]:
        return [self.string(name).decode() for _, name in self.entries(*tags)]

    def mark_deferred(self, names: list[str]) -> None:
        """Those libraries get the tag DT_DEFERRED, and all others DT_NEEDED."""
        for offset, name in self.entries(DT_NEEDED, DT_DEFERRED):
            tag = DT_DEFERRED if self.string(name).decode() in names else DT_NEEDED
            struct.pack_into("<q", self.data, offset, tag)

    def symbols(self) -> Iterator[Symbol]:
        section = self.sections[SHT_DYNSYM]
        for number in range(1, section.size // 24):
            offset = section.start + 24 * number
            name, info, home = struct.unpack_from("<IBxH", self.data, offset)
            yield Symbol(number, offset, self.string(name), info >> 4, home != 0)

    def make_weak(self, symbol: Symbol) -> None:
        self.data[symbol.offset + 4] = STB_WEAK << 4 | self.data[symbol.offset + 4] & 0xF

    def bind_own_functions(self) -> None:
        symbols = self.sections[SHT_DYNSYM].start
        for section in self.relocations:
            for offset in range(section.start + 8, section.start + section.size, 24):
                kind, number, addend = struct.unpack_from("<IIq", self.data, offset)
                info, home, address = struct.unpack_from(
                    "<4xBxHQ", self.data, symbols + 24 * number
                )
                if kind in (R_X86_64_64, R_X86_64_GLOB_DAT) and home and info & 0xF == STT_FUNC:
                    struct.pack_into("<Qq", self.data, offset, R_X86_64_RELATIVE, address + addend)

    def drop_versions(self, names: list[str]) -> None:
        """The dynamic linker stops at a required version of a library that it has not loaded."""
        section = self.sections[SHT_VERNEED]
        kept, offset = [], section.start
        for _ in range(section.info):
            count, file, first, following = struct.unpack_from("<2xHIII", self.data, offset)
            versions, at = [], offset + first
            for _ in range(count):
                versions.append(self.data[at : at + 12])
                at += struct.unpack_from("<I", self.data, at + 12)[0]
            if self.string(file).decode() not in names:
                kept.append((file, versions))
            offset += following
        table = b""
        for number, (file, versions) in enumerate(kept, 1):
            following = 16 * (1 + len(versions)) if number < len(kept) else 0
            table += struct.pack("<HHIII", 1, len(versions), file, 16, following)
            table += struct.pack("<I", 16).join(versions) + struct.pack("<I", 0)
        self.data[section.start : section.start + section.size] = table.ljust(section.size, b"\0")
        struct.pack_into("<I", self.data, section.header + 44, len(kept))
        for offset, _ in self.entries(DT_VERNEEDNUM):
            struct.pack_into("<Q", self.data, offset + 8, len(kept))


def defer(elf: Elf, folder: Path) -> None:
    present = [name for name in elf.libraries(DT_NEEDED) if (folder / name).exists()]
    deferred = [name for name in present if name.startswith(DEFERRED)]
    if not deferred:
        return
    # The SDKs export their copies of templates too, which libstdc++ must still provide.
    numbers: dict[bytes, int] = {}
    for name in sorted(present, key=deferred.__contains__):
        number = deferred.index(name) + 1 if name in deferred else 0
        for symbol in Elf(folder / name).symbols():
            if symbol.is_defined:
                numbers.setdefault(symbol.name, number)
    for symbol in elf.symbols():
        if symbol.is_defined:
            continue
        number = numbers.get(symbol.name, 0)
        struct.pack_into("<Q", elf.data, symbol.offset + 16, number)
        if number:
            elf.make_weak(symbol)
            struct.pack_into("<H", elf.data, elf.sections[SHT_VERSYM].start + 2 * symbol.number, 1)
    elf.drop_versions(deferred)
    elf.mark_deferred(deferred)


def copy(name: str, folder: Path, output: Path, seen: set[str]) -> None:
    if name in seen or name.startswith(DEFERRED) or not (folder / name).exists():
        return
    seen.add(name)
    needed = Elf(folder / name).libraries(DT_NEEDED)
    for other in needed:
        copy(other, folder, output, seen)
    if any(other.startswith(DEFERRED) for other in needed):
        part = output / f"{name}.part"
        search_path = ["--force-rpath", "--set-rpath", f"$ORIGIN:{folder}"]
        patchelf = os.environ.get("PATCHELF", "patchelf")
        subprocess.run([patchelf, *search_path, "--output", part, folder / name], check=True)
        elf = Elf(part)
        defer(elf, folder)
        elf.bind_own_functions()
        part.write_bytes(elf.data)
        part.rename(output / name)


def main(action: str, folder: str, target: str, *names: str) -> None:
    if action == "binary":
        elf = Elf(Path(target))
        defer(elf, Path(folder))
        # A program cannot be written while it runs, but it can be replaced.
        part = Path(f"{target}.part")
        part.write_bytes(elf.data)
        shutil.copymode(target, part)
        part.rename(target)
        return
    Path(target).mkdir(parents=True, exist_ok=True)
    for stale in Path(target).iterdir():
        stale.unlink()
    seen: set[str] = set()
    for name in names:
        copy(name, Path(folder), Path(target), seen)


if __name__ == "__main__":
    main(*sys.argv[1:])
