#pragma once

#include <string>

#include "lakekey/message.h"

namespace lakekey::python {

/// The text, with each option as a keyword and each command as a call that can be pasted.
std::string SpellForPython(const Message& message);

}  // namespace lakekey::python
