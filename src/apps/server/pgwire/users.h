#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "apps/server/pgwire/scram.h"

namespace lakekey::serve {

struct User {
  /// For the way from the server to a worker.
  std::string Packed() const;
  static User Unpacked(std::string_view bytes);

  bool operator==(const User&) const = default;

  Verifier verifier;
  std::vector<std::string> only;  ///< Empty for all tables.
  bool is_listed = false;         ///< In a file of users.
};

/// Who may log in.
class Users {
 public:
  /// Nobody.
  Users();
  /// Anybody who has the password.
  static Users Sharing(const std::string& password);
  /// Throws if any line is wrong. No message quotes the file.
  static Users Read(const std::string& path);

  /// A name that is not listed gets a verifier which no password matches. It looks like a listed
  /// user's, takes as long to find, and is the same each time, also after a restart.
  User Find(const std::string& name) const;
  const std::map<std::string, User>& listed() const { return listed_; }

 private:
  Verifier Decoy(const std::string& name) const;

  std::map<std::string, User> listed_;
  Verifier shared_;  // Without a shared password, it is of random bytes.
  bool has_shared_password_ = false;
};

}  // namespace lakekey::serve
