#pragma once

// The names that log rotation gives: app.jsonl.1, app.1.jsonl, app.jsonl-20240131.gz.

#include <string>
#include <string_view>

namespace lakekey::table {

/// With its final slash, or empty.
std::string_view FolderPart(std::string_view path);
std::string_view WithoutCompression(std::string_view path);
/// What the rotated names of a file start with: its path before its ending.
std::string_view RotationStem(std::string_view path);
/// What the later names of a rotated file start with: its path before any ending or number.
std::string_view ChainStem(std::string_view path);

/// The path without the last number of its name, and the mark before that.
std::string WithoutNumber(std::string_view path);

/// Whether `rotated` is `path` with a number or a date after it.
bool IsNumberedName(std::string_view rotated, std::string_view path);
/// Whether a name has an ending, and then a number or a date.
bool HasNumberAtEnd(std::string_view path);
/// Whether two paths differ only in the numbers in their names, and in compression.
bool HaveSameShape(std::string_view a, std::string_view b);
/// Whether `other` has no number that `path` lacks, as a.csv.bak has not.
bool IsBackupName(std::string_view other, std::string_view path);

}  // namespace lakekey::table
