#include "table/forgotten_keys.h"

#include <arrow/record_batch.h>
#include <arrow/util/base64.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "keys/projection.h"
#include "types/batch.h"

namespace lakekey::table {
namespace {

constexpr int kForgottenVersion = 1;
constexpr int kSaltBytes = 32;

const unsigned char* AsBytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::string FromBase64(const std::string& text, const std::string& table) {
  return Ok(arrow::Result<std::string>(arrow::util::base64_decode(text)), table);
}

}  // namespace

// HMAC-SHA-256, cut to a Hash.
class ForgottenKeys::Hasher {
 public:
  explicit Hasher(std::string_view salt) {
    static EVP_MAC* const kHmac = EVP_MAC_fetch(nullptr, "HMAC", nullptr);
    std::string digest = "SHA256";
    const std::array parameters = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest.data(), 0),
        OSSL_PARAM_construct_end()};
    if (kHmac != nullptr) state_.reset(EVP_MAC_CTX_new(kHmac));
    Require(
        state_ && EVP_MAC_init(state_.get(), AsBytes(salt), salt.size(), parameters.data()) == 1,
        "OpenSSL has HMAC-SHA-256");
  }

  Hash operator()(std::string_view text) const {
    std::array<unsigned char, EVP_MAX_MD_SIZE> digest = {};
    std::size_t size = 0;
    Require(EVP_MAC_init(state_.get(), nullptr, 0, nullptr) == 1 &&
                EVP_MAC_update(state_.get(), AsBytes(text), text.size()) == 1 &&
                EVP_MAC_final(state_.get(), digest.data(), &size, digest.size()) == 1,
            "OpenSSL hashes a key");
    Hash hash = {};
    std::memcpy(hash.data(), digest.data(), hash.size());
    return hash;
  }

 private:
  struct Free {
    void operator()(EVP_MAC_CTX* state) const { EVP_MAC_CTX_free(state); }
  };
  std::unique_ptr<EVP_MAC_CTX, Free> state_;
};

ForgottenKeys::ForgottenKeys(const Definition& table) : table_(table.path()) {
  const auto text = table.Property(kForgottenProperty);
  if (!text) return;
  const auto damaged = [&] {
    return Error(
        ErrorKind::kBadInput, Str("the property {} of {} is damaged", kForgottenProperty, table_),
        Msg("go back to a version from before it was changed, with `lakekey table restore`"));
  };
  try {
    const auto json = nlohmann::json::parse(*text);
    if (json.at("version") != kForgottenVersion) {
      throw Error(ErrorKind::kUnsupported,
                  Str("the property {} of {} is from a later lakekey", kForgottenProperty, table_),
                  "upgrade lakekey");
    }
    salt_ = FromBase64(json.at("salt"), table_);
    for (const auto& each : json.at("keys")) {
      List& list = lists_.emplace_back(List{each.at("columns")});
      for (std::size_t i = 0; i < list.parts.size(); ++i) {
        const std::string physical = each.at("physicalNames").at(i);
        const auto column = std::ranges::find(table.columns(), physical, &Field::physical_name);
        if (column != table.columns().end()) list.parts[i] = column->name;
      }
      const std::string bytes = FromBase64(each.at("hashes"), table_);
      if (bytes.empty() || bytes.size() % sizeof(Hash) != 0 || list.parts.empty()) throw damaged();
      list.hashes.resize(bytes.size() / sizeof(Hash));
      std::memcpy(list.hashes.data(), bytes.data(), bytes.size());
      std::ranges::sort(list.hashes);
    }
  } catch (const nlohmann::json::exception&) {
    throw damaged();
  }
  if (salt_.size() != kSaltBytes) throw damaged();
}

std::int64_t ForgottenKeys::size() const {
  std::int64_t keys = 0;
  for (const List& list : lists_) keys += std::ssize(list.hashes);
  return keys;
}

std::vector<std::int32_t> ForgottenKeys::Match(const List& list,
                                               std::span<const ArrayPtr> parts) const {
  const Hasher hash(salt_);
  std::vector<std::int32_t> rows;
  ForEachKeyText(parts, [&](std::int32_t row, std::string_view text) {
    if (std::ranges::binary_search(list.hashes, hash(text))) rows.push_back(row);
  });
  return rows;
}

RowSet ForgottenKeys::Find(const Context& context, const types::RowSource& source,
                           const RowSet& rows) const {
  RowSet found = RowSet::Sparse(rows.size());
  for (const List& list : lists_) {
    std::optional<keys::Projection> key;
    try {
      key.emplace(context, source, keys::Terms(list.parts));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUsage) throw;
      continue;
    }
    const auto search = [&] {
      key->ForEach(rows, "looking for forgotten keys", [&](const BatchPtr& batch, RowIds ids) {
        for (const std::int32_t row : Match(list, batch->columns())) found.Add(ids[row]);
      });
    };
    try {
      search();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUsage) throw;
      key.emplace(context, source,
                  keys::Terms(WithNullOnFailure(list.parts, source.column_names())));
      search();
    }
  }
  return found;
}

BatchPtr ForgottenKeys::RemoveFrom(const BatchPtr& batch) const {
  if (batch->num_rows() == 0) return batch;
  std::vector<std::int32_t> kept(batch->num_rows());
  std::iota(kept.begin(), kept.end(), 0);
  for (const List& list : lists_) {
    if (const auto parts = EvaluateKey(batch, list.parts)) {
      for (const std::int32_t row : Match(list, *parts)) kept[row] = -1;
    }
  }
  return std::erase(kept, -1) == 0 ? batch : types::TakeRows(batch, kept);
}

std::pair<ForgottenKeys::List&, std::vector<ForgottenKeys::Hash>> ForgottenKeys::HashesOf(
    const KeySet& keys) {
  if (salt_.empty()) {
    salt_.resize(kSaltBytes);
    Require(RAND_bytes(reinterpret_cast<unsigned char*>(salt_.data()), kSaltBytes) == 1,
            "the system gives random bytes");
  }
  const auto known = std::ranges::find_if(lists_, [&](const List& list) {
    return std::ranges::is_permutation(list.parts, keys.parts);
  });
  List& list = known != lists_.end() ? *known : lists_.emplace_back(List{keys.parts});
  const Hasher hash(salt_);
  std::vector<Hash> hashes = Map(keys.texts, [&](const std::string& text) {
    const KeyTuple given = SplitKeyText(text);
    return hash(JoinKeyText(Map(list.parts, [&](const std::string& part) {
      return given[std::ranges::find(keys.parts, part) - keys.parts.begin()];
    })));
  });
  std::ranges::sort(hashes);
  return {list, std::move(hashes)};
}

void ForgottenKeys::Add(const KeySet& keys) {
  if (keys.texts.empty()) return;
  const auto [list, hashes] = HashesOf(keys);
  std::vector<Hash> all;
  std::ranges::set_union(list.hashes, hashes, std::back_inserter(all));
  list.hashes = std::move(all);
  if (size() <= kMaxKeys) return;
  throw Error(ErrorKind::kLimit,
              Str("{} would block {} keys, and a table can block {}", table_, Grouped(size()),
                  Grouped(kMaxKeys)),
              Msg("erase them with `--no-block`, or make room with `--unblock`"));
}

void ForgottenKeys::Remove(const KeySet& keys) {
  const auto [list, hashes] = HashesOf(keys);
  std::vector<Hash> rest;
  std::ranges::set_difference(list.hashes, hashes, std::back_inserter(rest));
  list.hashes = std::move(rest);
  std::erase_if(lists_, [](const List& each) { return each.hashes.empty(); });
}

void ForgottenKeys::Rename(const std::function<std::string(const std::string&)>& rename) {
  for (List& list : lists_) list.parts = Map(list.parts, rename);
}

bool ForgottenKeys::HasSameKeys(const ForgottenKeys& other) const {
  return std::ranges::equal(lists_, other.lists_, {}, &List::hashes, &List::hashes);
}

void ForgottenKeys::Store(Transaction& transaction) const {
  const DefinitionPtr table = transaction.definition();
  if (empty()) {
    if (table->Property(kForgottenProperty)) transaction.UnsetProperty(kForgottenProperty);
    return;
  }
  nlohmann::ordered_json json = {{"version", kForgottenVersion},
                                 {"salt", arrow::util::base64_encode(salt_)}};
  for (const List& list : lists_) {
    const auto physical = Map(list.parts, [&](const std::string& part) {
      const auto column = std::ranges::find(table->columns(), part, &Field::name);
      return column == table->columns().end() ? std::string() : column->physical_name;
    });
    std::string bytes;
    for (const Hash& hash : list.hashes) bytes.append(hash.data(), hash.size());
    json["keys"].push_back({{"columns", list.parts},
                            {"physicalNames", physical},
                            {"hashes", arrow::util::base64_encode(bytes)}});
  }
  transaction.SetProperty(kForgottenProperty, json.dump());
}

std::int64_t RemoveForgotten(const Context& context, const Definition& table,
                             const types::RowSource& source, RowSet& rows) {
  const ForgottenKeys forgotten(table);
  if (forgotten.empty()) return 0;
  const RowSet found = forgotten.Find(context, source, rows);
  rows.RemoveAll(found);
  return found.Count();
}

void WarnOfForgotten(const Context& context, const std::string& table, std::int64_t rows) {
  if (rows == 0) return;
  context.Warn(Msg("left out {} whose key {} has forgotten; `lakekey forget --unblock` allows it",
                   Counted(rows, "row"), table));
}

}  // namespace lakekey::table
