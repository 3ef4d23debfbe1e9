#pragma once

#include "python/call.h"

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/commands.h"

// Python's front end to the commands' options.
namespace lakekey::python {

/// A keyword occurs once for each of its values.
using Keywords = std::vector<std::pair<std::string, OptionValue>>;

/// Reads what `flatten` of python/lakekey/_values.py makes. The GIL must be held, and the tuple
/// must outlive the result.
Keywords ReadKeywords(PyObject* values);

cli::Command FindCommand(std::string_view name);

/// Checks and stores the values. `function` names the caller in errors.
void ApplyKeywords(std::string function, const Keywords& keywords, OptionSet& set);

/// Checks the values, and gives the flags for a child process that is to run the command.
std::vector<std::string> SpellAsFlags(const std::string& command, const Keywords& keywords);

/// Every command with its options, and every report with its fields. tools/python_api.py makes the
/// package's functions and report classes from this.
std::string DefinitionsJson();

}  // namespace lakekey::python
