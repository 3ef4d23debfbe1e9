#pragma once

#include <string>
#include <string_view>

namespace lakekey::sql::postgres {

/// The same pattern of LIKE with a backslash for its escape character. `escape` may be empty.
std::string WithBackslashes(std::string_view pattern, std::string_view escape);
/// The regular expression for a pattern of SIMILAR TO. Its one group is the part that two escaped
/// double quotes mark.
std::string SimilarToRegex(std::string_view pattern, std::string_view escape);

}  // namespace lakekey::sql::postgres
