#include "apps/server/pgwire/users.h"

#include <algorithm>
#include <filesystem>
#include <sstream>
#include <utility>

#include "base/error.h"
#include "base/packing.h"
#include "base/text.h"
#include "storage/storage.h"

namespace lakekey::serve {
namespace {

constexpr std::size_t kMaxUsers = 10'000;
constexpr std::size_t kMaxUserBytes = 32'000;

// Takes a word off the front. One in double quotes may hold spaces.
std::string_view TakeWord(std::string_view& line) {
  bool is_quoted = false;
  std::size_t end = 0;
  for (; end < line.size() && (is_quoted || (line[end] != ' ' && line[end] != '\t')); ++end) {
    is_quoted ^= line[end] == '"';
  }
  return std::exchange(line, Trim(line.substr(end))).substr(0, end);
}

bool IsTableItem(const std::string& item) {
  return !item.empty() && item != "*" && !item.starts_with("--") &&
         (item.find('(') == std::string::npos || item.ends_with(')'));
}

}  // namespace

std::string User::Packed() const {
  std::string bytes;
  Pack(bytes, is_listed);
  PackText(bytes, verifier.Text());
  for (const std::string& table : only) PackText(bytes, table);
  return bytes;
}

User User::Unpacked(std::string_view bytes) {
  Unpacker fields(bytes);
  User user{.is_listed = fields.Next<bool>()};
  user.verifier = Verifier::Parse(fields.Text()).value_or(Verifier());
  Require(user.verifier.iterations > 0, "the server sends a verifier");
  while (!fields.rest().empty()) user.only.emplace_back(fields.Text());
  return user;
}

Users::Users() : shared_{4096, RandomBytes(16), RandomBytes(32), RandomBytes(32)} {}

Users Users::Sharing(const std::string& password) {
  Users users;
  users.shared_ = Verifier::Of(password);
  users.has_shared_password_ = true;
  return users;
}

Users Users::Read(const std::string& path) {
  // The server would wait for the writer of a pipe, and accept nobody meanwhile.
  if (std::error_code ignored; std::filesystem::is_other(path, ignored)) {
    throw Error(ErrorKind::kUsage, Str("{} is not a regular file", path),
                Msg("give `--users` a file that can be read again"));
  }
  Users users;
  std::istringstream lines(storage::Local().ReadAll(path));
  std::string whole;
  for (int number = 1; std::getline(lines, whole); ++number) {
    const auto require = [&](bool holds, std::string_view problem, const lakekey::Message& hint) {
      if (holds) return;
      throw Error(ErrorKind::kBadInput, Str("line {} of {} {}", number, path, problem), hint);
    };
    std::string_view line = Trim(whole);
    if (line.empty() || line.starts_with('#')) continue;
    const std::string name = Unquote(TakeWord(line));
    const auto verifier = Verifier::Parse(Unquote(TakeWord(line)));
    require(!name.empty() && verifier, "has no SCRAM-SHA-256 verifier after a name",
            Msg("make one with `lakekey verifier`"));
    User user{verifier.value_or(Verifier()), {}, true};
    if (line != "*") user.only = SplitList(line);
    require(line == "*" || (!line.empty() && !user.only.empty() &&
                            std::ranges::all_of(user.only, IsTableItem)),
            "has no list of tables after its verifier",
            "write * for all tables, or a list such as orders,customers(id,country)");
    require(user.Packed().size() <= kMaxUserBytes, "is too long", "list fewer tables or columns");
    require(users.listed_.emplace(name, std::move(user)).second, "repeats a name",
            "keep one line for each user");
    require(users.listed_.size() <= kMaxUsers, Str("passes the limit of {} users", kMaxUsers),
            "share them out among several servers");
  }
  return users;
}

// Each name takes after the user whose key ranks it highest. So decoys have the same mix of salt
// sizes and iterations as users do, and a new password changes as few of them as it does users.
Verifier Users::Decoy(const std::string& name) const {
  const std::string digest = Sha256(name);
  const Verifier* model = &shared_;
  std::string highest;
  for (const auto& [ignored, user] : listed_) {
    std::string rank = Sha256(user.verifier.server_key + digest);
    if (rank <= highest) continue;
    highest = std::move(rank);
    model = &user.verifier;
  }
  const auto derived = [&](std::string_view use) {
    return Hmac(model->server_key, Str("decoy {} {}", use, digest));
  };
  Verifier decoy{model->iterations, "", derived("stored key"), derived("server key")};
  while (decoy.salt.size() < model->salt.size()) {
    decoy.salt += derived(std::to_string(decoy.salt.size()));
  }
  decoy.salt.resize(model->salt.size());
  return decoy;
}

User Users::Find(const std::string& name) const {
  if (has_shared_password_) return {shared_};
  const User decoy{Decoy(name)};
  const auto found = listed_.find(name);
  return found != listed_.end() ? found->second : decoy;
}

}  // namespace lakekey::serve
