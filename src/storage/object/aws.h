#pragma once

// What the AWS SDK finds in the environment, its files and the machine's role.

#include <string>

#include "storage/object/vended_credentials.h"

namespace lakekey::storage {

/// Current keys, or empty ones if there are none. An empty `profile` is the default.
Credentials AwsCredentials(const std::string& profile);
std::string AwsRegion(const std::string& profile);

}  // namespace lakekey::storage
