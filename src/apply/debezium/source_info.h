#pragma once

#include <string_view>

#include "apply/debezium/position.h"

namespace lakekey::apply::debezium {

/// The fields of an event's `source` that say where in the log it is, as JSON. One that the event
/// lacks is empty.
struct SourceInfo {
  using Field = std::string_view SourceInfo::*;
  /// Null for a name that says nothing of the position.
  static Field FieldNamed(std::string_view field);

  std::string_view connector, name, db, ts_ms, snapshot;
  std::string_view sequence, lsn;                             // PostgreSQL.
  std::string_view server_id, gtid, file, pos, row;           // MySQL and MariaDB.
  std::string_view commit_lsn, change_lsn, event_serial_no;   // SQL Server.
  std::string_view commit_scn, scn, tx_sequence, rs_id, ssn;  // Oracle.
};

/// By the connector's name, or without one by the fields.
Log LogOf(const SourceInfo& source);

/// Sets `log`, `kind`, `server`, `place` and `changed_ms`. An event that lacks its log's fields is
/// of Log::kOther. `is_read` says that its op is "r".
Position PositionOf(const SourceInfo& source, bool is_read);

/// Sets the parts of a binlog position that a name such as "mysql-bin.000123" gives, if it is one.
bool ReadBinlogName(std::string_view file, Position& position);

}  // namespace lakekey::apply::debezium
