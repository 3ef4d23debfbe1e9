#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

/// The text of oid, regtype and "char", which needs no knowledge of the lake.
namespace lakekey::sql::postgres {

struct RuntimeFunction;
std::vector<std::span<const RuntimeFunction>> SystemRuntime();

/// Objects that Postgres itself brings have lower numbers.
inline constexpr std::int64_t kFirstUserOid = 16'384;

std::int64_t ReadOid(std::string_view text);
/// The number, if the text of a reg* value is one or "-", and no name.
std::optional<std::int64_t> ReadNumberedObject(std::string_view text);
/// Throws 22003 unless the number is an oid.
std::int64_t CheckOid(std::int64_t number);

std::int64_t ReadRegType(std::string_view text);
std::string RegTypeText(std::int64_t oid);
std::string FormatType(std::int64_t oid, std::optional<std::int32_t> modifier);

std::string ReadSingleByte(std::string_view text);

}  // namespace lakekey::sql::postgres
