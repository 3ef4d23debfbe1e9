#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sql/spark/pipeline/script.h"

namespace lakekey::pipeline {

/// Files, and the .sql files below folders by name.
std::vector<std::unique_ptr<Script>> ReadScripts(const std::vector<std::string>& paths,
                                                 const Parameters& parameters);

}  // namespace lakekey::pipeline
