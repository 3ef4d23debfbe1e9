#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "apps/server/pgwire/catalog/objects.h"

/// From the name of an object to its number and back, as the reg* types do it.
namespace lakekey::serve {

/// `kind` is regclass, regnamespace, regrole or regproc. If there is no such object, it throws
/// Postgres's error, or gives nothing if `may_lack`.
std::optional<ObjectId> ReadObject(LakeObjects& objects, sql::postgres::Kind kind,
                                   std::string_view text, bool may_lack);
/// Quoted and qualified as far as is needed to read it back. An unknown object shows its number.
std::string ObjectText(LakeObjects& objects, sql::postgres::Kind kind, ObjectId oid);

/// These take a name as it is, without quotes, and throw if there is no such object.
ObjectId RequireSchema(LakeObjects& objects, const std::string& name);
ObjectId RequireRole(const LakeObjects& objects, std::string_view name);
std::optional<std::string> RoleName(const LakeObjects& objects, ObjectId oid);

/// Whether the relation goes by its name alone. Nothing if there is no such relation.
std::optional<bool> IsVisible(LakeObjects& objects, ObjectId relation);

}  // namespace lakekey::serve
