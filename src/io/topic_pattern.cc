#include "io/topic_pattern.h"

#include <fnmatch.h>
#include <regex.h>

#include <algorithm>
#include <memory>

#include "base/error.h"
#include "base/text.h"
#include "io/kafka.h"

namespace lakekey::io {
namespace {

using TopicTest = std::function<bool(const std::string&)>;

TopicTest MatchRegex(const std::string& pattern) {
  // Users know Java's, and POSIX would take these for letters.
  const std::string posix = ReplaceAll(ReplaceAll(pattern, "\\d", "[0-9]"), "(?:", "(");
  auto compiled = std::make_unique<regex_t>();
  if (regcomp(compiled.get(), Str("^({})$", posix).c_str(), REG_EXTENDED | REG_NOSUB) != 0) {
    throw Error(ErrorKind::kUsage, Str("{} is not a POSIX regular expression", pattern),
                "write a glob such as app.public.*, or an expression such as ^app\\.(a|b)");
  }
  const std::shared_ptr<regex_t> regex(compiled.release(), [](regex_t* unused) {
    regfree(unused);
    std::default_delete<regex_t>()(unused);
  });
  return [regex](const std::string& topic) {
    return regexec(regex.get(), topic.c_str(), 0, nullptr, 0) == 0;
  };
}

TopicTest MatchGlobs(const std::string& pattern) {
  return [globs = SplitList(pattern)](const std::string& topic) {
    return std::ranges::any_of(globs, [&](const std::string& glob) {
      return fnmatch(glob.c_str(), topic.c_str(), 0) == 0;
    });
  };
}

}  // namespace

bool IsTopicPattern(const std::string& path) {
  return IsKafka(path) && TopicOf(path).find_first_of("*?[,^\\(") != std::string::npos;
}

std::function<bool(const std::string&)> TopicMatcher(const std::string& url) {
  const std::string pattern = TopicOf(url);
  const bool is_regex =
      pattern.starts_with('^') || pattern.find_first_of("\\(") != std::string::npos;
  return
      [matches = is_regex ? MatchRegex(pattern) : MatchGlobs(pattern)](const std::string& topic) {
        return !topic.starts_with('_') && !topic.starts_with('.') && matches(topic);
      };
}

std::string WithTopic(const std::string& url, const std::string& topic) {
  return url.substr(0, url.size() - TopicOf(url).size()) + topic;
}

}  // namespace lakekey::io
