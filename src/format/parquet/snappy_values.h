#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace lakekey::format {

/// Where the values of a plain page start, and what they are.
struct PlainValues {
  enum class Kind : unsigned char { kOther, kNumbers, kTexts };

  Kind kind = Kind::kOther;  ///< Numbers have 64 bits.
  std::size_t begin = 0;
};

/// Compresses a page of numbers or texts, at least one, into `buffer` as a Snappy stream. It tries
/// one match for each value, across its border with the next: what values end and start with is
/// most of what a search finds in identifiers, addresses and small numbers.
std::string_view SnappyCompressValues(std::string_view page, PlainValues values,
                                      std::string& buffer);

}  // namespace lakekey::format
