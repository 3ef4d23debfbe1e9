#pragma once

#include <string_view>

namespace lakekey {

/// Loads the libraries whose names start with `prefix`, of those that tools/defer.py took out of
/// the start-up. Throws an Error if one is missing.
///
/// The first call of a library's function loads it too, so C libraries need none of this. But its
/// variables, virtual tables and exception types have no address until then, so call this on the
/// way into code that uses a C++ library.
void LoadDeferred(std::string_view prefix);

}  // namespace lakekey
