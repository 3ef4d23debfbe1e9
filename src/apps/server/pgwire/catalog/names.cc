#include "apps/server/pgwire/catalog/names.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "apps/server/pgwire/catalog/definitions.h"
#include "apps/server/pgwire/settings.h"
#include "base/error.h"
#include "base/text.h"
#include "sql/postgres/runtime/system_types.h"
#include "sql/postgres/translate.h"

namespace lakekey::serve {
namespace {

using sql::postgres::Kind;
using sql::postgres::PgError;
using sql::postgres::QuoteIdentifier;

constexpr const char* kBadName = "42602";
constexpr const char* kUndefinedSchema = "3F000";

// Unlike SQL, this takes any character but a space or a dot in a name without quotes.
std::vector<std::string> ReadDottedName(std::string_view text) {
  std::vector<std::string> parts;
  for (text = Trim(text);; text = Trim(text.substr(1))) {
    std::size_t size = text.find_first_of(". \t\n\r\f\v");
    if (text.starts_with('"')) {
      size = 0;
      while (size < text.size() && text[size] == '"') {
        size = text.find('"', size + 1);
        if (size++ == std::string_view::npos) throw PgError(kBadName, "invalid name syntax");
      }
    }
    const std::string_view part = text.substr(0, size);
    text = Trim(text.substr(part.size()));
    if (part.empty() || (!text.empty() && text[0] != '.')) {
      throw PgError(kBadName, "invalid name syntax");
    }
    parts.push_back(part[0] == '"' ? Unquote(part) : Lower(part));
    if (text.empty()) return parts;
  }
}

// The schema, which is empty if none is given, and the name.
std::pair<std::string, std::string> ReadQualifiedName(const LakeObjects& objects,
                                                      std::string_view text) {
  const std::vector<std::string> parts = ReadDottedName(text);
  if (parts.size() > 3) {
    throw PgError(PgError::kSyntax, Str("improper name (too many dotted names): {}", text));
  }
  if (parts.size() == 3 && parts[0] != objects.settings().database()) {
    throw PgError(PgError::kUnsupported,
                  Str("cross-database references are not implemented: {}", text));
  }
  return {parts.size() > 1 ? parts[parts.size() - 2] : "", parts.back()};
}

std::string ReadSingleName(std::string_view text) {
  std::vector<std::string> parts = ReadDottedName(text);
  if (parts.size() > 1) throw PgError(kBadName, "invalid name syntax");
  return std::move(parts[0]);
}

std::optional<ObjectId> RelationNamed(LakeObjects& objects, const std::string& schema,
                                      const std::string& name) {
  if (const auto* own = FindCatalogRelation(schema.empty() ? kCatalogSchema : schema, name)) {
    return own->oid;
  }
  if (!schema.empty()) {
    const Relation* relation = objects.FindRelation(schema, name);
    return relation != nullptr ? std::optional(relation->oid) : std::nullopt;
  }
  for (const std::string& searched : objects.SearchPath()) {
    if (const auto oid = RelationNamed(objects, searched, name)) return oid;
  }
  return std::nullopt;
}

std::optional<std::pair<std::string, std::string>> PlaceOf(LakeObjects& objects, ObjectId oid) {
  if (const CatalogRelation* own = FindCatalogRelation(oid)) {
    return std::pair(std::string(own->schema), std::string(own->name));
  }
  const Relation* relation = objects.FindRelation(oid);
  if (relation == nullptr) return std::nullopt;
  return std::pair(relation->schema, relation->name);
}

ObjectId RequireObject(LakeObjects& objects, Kind kind, std::string_view text) {
  if (kind == Kind::kRegNamespace) return RequireSchema(objects, ReadSingleName(text));
  if (kind == Kind::kRegRole) return RequireRole(objects, ReadSingleName(text));
  const auto [schema, name] = ReadQualifiedName(objects, text);
  const std::string whole = schema.empty() ? name : Str("{}.{}", schema, name);
  if (kind == Kind::kRegClass) {
    if (const auto oid = RelationNamed(objects, schema, name)) return *oid;
    throw PgError(PgError::kUndefinedTable, Str("relation \"{}\" does not exist", whole));
  }
  for (const BuiltinFunction& function : BuiltinFunctions()) {
    if (function.name == name && (schema.empty() || schema == kCatalogSchema)) return function.oid;
  }
  throw PgError(PgError::kUndefinedFunction, Str("function \"{}\" does not exist", whole),
                "pg_proc has only the functions that pg_type and pg_am name");
}

std::optional<std::string> KnownObjectText(LakeObjects& objects, Kind kind, ObjectId oid) {
  if (kind == Kind::kRegClass) {
    const auto place = PlaceOf(objects, oid);
    if (!place) return std::nullopt;
    return (IsVisible(objects, oid) == true ? "" : QuoteIdentifier(place->first) + ".") +
           QuoteIdentifier(place->second);
  }
  if (kind == Kind::kRegNamespace) {
    objects.Load(Detail::kNames);
    for (const auto& [name, number] : objects.schemas()) {
      if (number == oid) return QuoteIdentifier(name);
    }
  } else if (kind == Kind::kRegRole) {
    if (const auto name = RoleName(objects, oid)) return QuoteIdentifier(*name);
  } else if (const BuiltinFunction* function = FindBuiltinFunction(oid)) {
    return function->name;
  }
  return std::nullopt;
}

}  // namespace

std::optional<ObjectId> ReadObject(LakeObjects& objects, Kind kind, std::string_view text,
                                   bool may_lack) {
  if (const auto number = sql::postgres::ReadNumberedObject(text)) return number;
  try {
    return RequireObject(objects, kind, text);
  } catch (const PgError& error) {
    const std::string_view code = error.code();
    if (!may_lack || code == PgError::kSyntax || code == PgError::kUnsupported) throw;
    return std::nullopt;
  }
}

std::string ObjectText(LakeObjects& objects, Kind kind, ObjectId oid) {
  return oid == 0 ? "-" : KnownObjectText(objects, kind, oid).value_or(std::to_string(oid));
}

ObjectId RequireSchema(LakeObjects& objects, const std::string& name) {
  if (const auto oid = objects.FindSchema(name)) return *oid;
  throw PgError(kUndefinedSchema, Str("schema \"{}\" does not exist", name));
}

ObjectId RequireRole(const LakeObjects& objects, std::string_view name) {
  if (name == kOwnerName) return kOwnerOid;
  if (name == objects.user()) return kUserOid;
  throw PgError(PgError::kUndefinedObject, Str("role \"{}\" does not exist", name));
}

std::optional<std::string> RoleName(const LakeObjects& objects, ObjectId oid) {
  if (oid == kOwnerOid) return kOwnerName;
  if (oid == RequireRole(objects, objects.user())) return objects.user();
  return std::nullopt;
}

std::optional<bool> IsVisible(LakeObjects& objects, ObjectId relation) {
  const auto place = PlaceOf(objects, relation);
  if (!place) return std::nullopt;
  return RelationNamed(objects, "", place->second) == relation;
}

}  // namespace lakekey::serve
