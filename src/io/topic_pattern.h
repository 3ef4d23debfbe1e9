#pragma once

#include <functional>
#include <string>

namespace lakekey::io {

/// Whether the path is a Kafka URL whose topic has a character that no topic's name can have.
bool IsTopicPattern(const std::string& path);

/// Tests names against the pattern of such a URL. It is a regular expression for the whole name if
/// it starts with ^ or has a backslash or a parenthesis, and otherwise globs with commas between
/// them. No name that starts with _ or a dot matches: those are Kafka's and the connectors' own.
std::function<bool(const std::string& topic)> TopicMatcher(const std::string& url);

/// The URL with another topic, or pattern, on the same brokers.
std::string WithTopic(const std::string& url, const std::string& topic);

}  // namespace lakekey::io
