#include "apply/debezium/source_info.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "base/numbers.h"
#include "base/text.h"
#include "keys/hash.h"

namespace lakekey::apply::debezium {
namespace {

// None of these fields has escapes. A null has no text.
std::string_view FieldText(std::string_view json) {
  if (json == "null") return {};
  return json.starts_with('"') ? json.substr(1, json.size() - 2) : json;
}

std::optional<std::uint64_t> FieldNumber(std::string_view json) {
  return ParseWhole<std::uint64_t>(FieldText(json));
}

std::uint32_t ShortHash(std::string_view text) {
  return static_cast<std::uint32_t>(keys::HashBytes(text)) | 1U;
}

// Ten bytes in hexadecimal, with or without separators, as the first eight and the last two.
bool ReadTenBytes(std::string_view text, std::uint64_t& high, std::uint64_t& low) {
  text = Trim(text);
  if (text.starts_with("0x")) text.remove_prefix(2);
  std::array<char, 20> digits = {};
  std::size_t count = 0;
  for (const char c : text) {
    if (c == ':' || c == '.') continue;
    if (count == digits.size()) return false;
    digits[count++] = c;
  }
  const char* begin = digits.data();
  return std::from_chars(begin, begin + 16, high, 16).ptr == begin + 16 &&
         std::from_chars(begin + 16, begin + 20, low, 16).ptr == begin + 20;
}

// `sequence` is a JSON array in a string: the LSN of the commit before this change's, or null, and
// the change's own. The reads of an incremental snapshot have only this, and no `lsn`.
bool ReadPostgres(const SourceInfo& source, Position& position) {
  const auto digits_of = [](std::string_view text) {
    std::uint64_t number = 0;
    std::from_chars(std::ranges::find_if(text, IsDigit), text.end(), number);
    return number;
  };
  const std::size_t comma = source.sequence.find(',');
  auto lsn = FieldNumber(source.lsn);
  if (comma != std::string_view::npos && position.kind != Kind::kSnapshot) {
    position.place[postgres::kLastCommit] = digits_of(source.sequence.substr(0, comma));
    position.place[postgres::kHasSequence] = 1;
    if (!lsn && digits_of(source.sequence.substr(comma)) > 0)
      lsn = digits_of(source.sequence.substr(comma));
  }
  // Only a snapshot that a signal has asked for names a commit.
  if (comma != std::string_view::npos && position.kind == Kind::kSnapshot)
    position.place[postgres::kInterruptsStream] =
        digits_of(source.sequence.substr(0, comma)) > 0 ? 1 : 0;
  position.place[postgres::kLsn] = lsn.value_or(0);
  return lsn.has_value();
}

// MariaDB's DOMAIN-SERVER-NUMBER counts on across a failover. MySQL's UUID:NUMBER does not, and the
// members of a group share a UUID but draw their numbers in blocks.
void ReadGtid(std::string_view gtid, Position& position) {
  const bool is_mysql = gtid.find(':') != std::string_view::npos;
  const std::size_t last = gtid.rfind(is_mysql ? ':' : '-');
  if (last == std::string_view::npos) return;
  const auto number = ParseWhole<std::uint64_t>(gtid.substr(last + 1));
  if (!number) return;
  position.place[binlog::kGtidSource] = is_mysql ? ShortHash(gtid.substr(0, last)) + position.server
                                                 : ShortHash(gtid.substr(0, gtid.find('-')));
  position.place[binlog::kGtidNumber] = *number;
}

bool ReadBinlog(const SourceInfo& source, Position& position) {
  const auto offset = FieldNumber(source.pos);
  position.server = FieldNumber(source.server_id).value_or(0);
  position.place[binlog::kOffset] = offset.value_or(0);
  position.place[binlog::kRow] = FieldNumber(source.row).value_or(0);
  if (!position.is_read()) ReadGtid(FieldText(source.gtid), position);
  return offset && ReadBinlogName(FieldText(source.file), position);
}

// A snapshot has no change LSN, and so comes before the changes of its commit LSN.
bool ReadSqlServer(const SourceInfo& source, Position& position) {
  auto& place = position.place;
  const std::string_view change = FieldText(source.change_lsn);
  place[4] = FieldNumber(source.event_serial_no).value_or(0);
  return ReadTenBytes(FieldText(source.commit_lsn), place[0], place[1]) &&
         (change.empty() || ReadTenBytes(change, place[2], place[3]));
}

// Within one SCN, newer connectors count a transaction's changes. Older ones give the address of
// the redo record, and the change's number in it.
bool ReadOracle(const SourceInfo& source, Position& position) {
  auto& place = position.place;
  const auto scn = FieldNumber(source.scn);
  place[oracle::kScn] = scn.value_or(0);
  if (position.kind == Kind::kSnapshot) return scn.has_value();
  place[oracle::kCommitScn] = FieldNumber(source.commit_scn).value_or(0);
  place[2] = FieldNumber(source.tx_sequence).value_or(0);
  if (!ReadTenBytes(FieldText(source.rs_id), place[3], place[4])) place[3] = place[4] = 0;
  place[5] = FieldNumber(source.ssn).value_or(0);
  return scn.has_value();
}

bool ReadPlace(const SourceInfo& source, Position& position) {
  switch (position.log) {
    case Log::kPostgres:
      return ReadPostgres(source, position);
    case Log::kBinlog:
      return ReadBinlog(source, position);
    case Log::kSqlServer:
      return ReadSqlServer(source, position);
    case Log::kOracle:
      return ReadOracle(source, position);
    default:
      return false;
  }
}

}  // namespace

SourceInfo::Field SourceInfo::FieldNamed(std::string_view field) {
  using Info = SourceInfo;
  static constexpr auto kFields = std::to_array<std::pair<std::string_view, Field>>(
      {{"connector", &Info::connector},
       {"name", &Info::name},
       {"db", &Info::db},
       {"ts_ms", &Info::ts_ms},
       {"snapshot", &Info::snapshot},
       {"sequence", &Info::sequence},
       {"lsn", &Info::lsn},
       {"server_id", &Info::server_id},
       {"gtid", &Info::gtid},
       {"file", &Info::file},
       {"pos", &Info::pos},
       {"row", &Info::row},
       {"commit_lsn", &Info::commit_lsn},
       {"change_lsn", &Info::change_lsn},
       {"event_serial_no", &Info::event_serial_no},
       {"commit_scn", &Info::commit_scn},
       {"scn", &Info::scn},
       {"txSeq", &Info::tx_sequence},
       {"rs_id", &Info::rs_id},
       {"ssn", &Info::ssn}});
  const auto* found = std::ranges::find(kFields, field, &std::pair<std::string_view, Field>::first);
  return found == kFields.end() ? nullptr : found->second;
}

Log LogOf(const SourceInfo& source) {
  const std::string_view connector = FieldText(source.connector);
  const auto has = [&](std::string_view field) { return connector.empty() && !field.empty(); };
  if (connector == "postgresql" || has(source.lsn)) return Log::kPostgres;
  if (connector == "mysql" || connector == "mariadb" || has(source.pos)) return Log::kBinlog;
  if (connector == "sqlserver" || has(source.event_serial_no)) return Log::kSqlServer;
  return connector == "oracle" || has(source.scn) ? Log::kOracle : Log::kOther;
}

Position PositionOf(const SourceInfo& source, bool is_read) {
  const std::string_view snapshot = FieldText(source.snapshot);
  Position position{.log = LogOf(source),
                    .server = ShortHash(source.name) + ShortHash(source.db),
                    .changed_ms = ParseInteger(FieldText(source.ts_ms)).value_or(0)};
  // MySQL's snapshots used to be creates.
  if (is_read || (source.server_id == "0" && (snapshot == "true" || snapshot == "last"))) {
    const bool lacks_lsn = position.log == Log::kPostgres && FieldText(source.lsn).empty();
    position.kind = snapshot == "incremental" || lacks_lsn ? Kind::kIncremental : Kind::kSnapshot;
  }
  if (!ReadPlace(source, position)) {
    position.log = Log::kOther;
    position.place = {};
  }
  return position;
}

bool ReadBinlogName(std::string_view file, Position& position) {
  const std::size_t dot = file.rfind('.');
  if (dot == std::string_view::npos) return false;
  const auto number = ParseWhole<std::uint64_t>(file.substr(dot + 1));
  position.place[binlog::kFile] = number.value_or(0);
  position.place[binlog::kBaseName] = ShortHash(file.substr(0, dot));
  return number.has_value();
}

}  // namespace lakekey::apply::debezium
