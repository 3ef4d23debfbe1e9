#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/context.h"
#include "lakekey/options.h"
#include "storage/object/http.h"

namespace lakekey::io {

/// Whether a Kafka setting is for the schema registry, and so not for librdkafka.
bool IsRegistrySetting(std::string_view name);

/// A client of Confluent's schema registry API, with authentication and retries. No error or
/// warning shows its credentials.
class SchemaRegistry {
 public:
  struct Entry {
    std::string type;  ///< "AVRO", "JSON" or "PROTOBUF".
    std::string text;
    std::vector<std::string> referenced;  ///< Each comes after the schemas that it refers to.
  };

  /// Checks the settings, and makes no request. It borrows the context.
  SchemaRegistry(const Context& context, const KafkaOptions& options);

  /// Without a user or a password. Empty if there is no registry.
  const std::string& url() const { return url_; }
  /// Whether the user has said that there is none, and so that no message is Avro.
  bool is_ruled_out() const { return is_ruled_out_; }
  /// The schema ids whose messages the user has declared damaged, if they cannot be decoded.
  const std::set<std::uint32_t>& quarantined_ids() const { return quarantined_ids_; }
  /// Nothing if the registry says that it has no such schema. Any other failure is an error.
  std::optional<Entry> Fetch(std::uint32_t id) const;

 private:
  /// Returns the user and the password that the URL had, if any.
  std::string SetUrl(std::string url);
  /// Nothing for "schema not found".
  std::optional<nlohmann::json> Get(const std::string& path, std::uint32_t id) const;
  void AddReferenced(const nlohmann::json& schema, std::uint32_t id, std::set<std::string>& seen,
                     std::vector<std::string>& texts) const;
  Error Failure(std::uint32_t id, std::string_view reason, Message hint) const;

  const Context& context_;
  std::string url_;
  bool is_ruled_out_ = false;
  std::set<std::uint32_t> quarantined_ids_;
  std::vector<std::string> headers_;
  storage::TlsFiles tls_;
};

}  // namespace lakekey::io
