#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "io/input.h"
#include "io/sink.h"
#include "keys/projection.h"
#include "table/table_source.h"

// The steps between a SOURCE and an OUT that several commands take.
namespace lakekey::apply {

/// The live rows for which `where`, if given, is true.
RowSet SelectRows(const Context& context, const io::Input& input, const std::string& where);

/// Every column as `sink` should get it: as spelled from text to text, and otherwise typed.
/// The `key` columns stay text where typing would make two keys one.
std::vector<keys::Term> OutputColumns(const io::Input& input, const io::Sink& sink,
                                      std::span<const std::string> key = {});

/// The chosen rows of a projection, in the source's own parts. It borrows both.
io::Feed MakeFeed(const keys::Projection& columns, const RowSet& rows);

/// The size of the files that must be written anew to lose `removed` without deletion vectors.
std::int64_t BytesToRewrite(const table::TableSource& table, const RowSet& removed);
/// Suggests deletion vectors if they would have saved much rewriting.
void SuggestDeletionVectors(const Context& context, std::int64_t rewritten_bytes);

}  // namespace lakekey::apply
