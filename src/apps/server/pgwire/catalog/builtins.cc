#include "apps/server/pgwire/catalog/builtins.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace lakekey::serve {
namespace {

using sql::postgres::Kind;
using sql::postgres::Type;

struct TypeFacts {
  Kind kind;
  const char* joint;  // Between the type's name and "in", "out", "recv" or "send".
  char alignment;
  char storage;
  ObjectId input;
  ObjectId output;
  ObjectId receive = 0;
  ObjectId send = 0;
  ObjectId modifier_input = 0;  // Its output function has the next number.
  ObjectId btree_class = 0;
};

constexpr auto kTypeFacts = std::to_array<TypeFacts>({
    {Kind::kUnknown, "", 'c', 'p', 109, 110, 2416, 2417},
    {Kind::kRecord, "_", 'd', 'x', 2290, 2291, 2402, 2403, 0, 10034},
    {Kind::kInt2, "", 's', 'p', 38, 39, 2404, 2405, 0, 1979},
    {Kind::kInt4, "", 'i', 'p', 42, 43, 2406, 2407, 0, 1978},
    {Kind::kInt8, "", 'd', 'p', 460, 461, 2408, 2409, 0, 3124},
    {Kind::kNumeric, "_", 'i', 'm', 1701, 1702, 2460, 2461, 2917, 3125},
    {Kind::kFloat4, "", 'i', 'p', 200, 201, 2424, 2425, 0, 10012},
    {Kind::kFloat8, "", 'd', 'p', 214, 215, 2426, 2427, 0, 3123},
    {Kind::kDate, "_", 'i', 'p', 1084, 1085, 2468, 2469, 0, 3122},
    {Kind::kTime, "_", 'd', 'p', 1143, 1144, 2470, 2471, 2909, 10038},
    {Kind::kTimestamp, "_", 'd', 'p', 1312, 1313, 2474, 2475, 2905, 3128},
    {Kind::kTimestampTz, "_", 'd', 'p', 1150, 1151, 2476, 2477, 2907, 3127},
    {Kind::kInterval, "_", 'd', 'p', 1160, 1161, 2478, 2479, 2903, 10022},
    {Kind::kTimeTz, "_", 'd', 'p', 1350, 1351, 2472, 2473, 2911, 10041},
    {Kind::kBool, "", 'c', 'p', 1242, 1243, 2436, 2437, 0, 10003},
    {Kind::kText, "", 'i', 'x', 46, 47, 2414, 2415, 0, 3126},
    {Kind::kVarchar, "", 'i', 'x', 1046, 1047, 2432, 2433, 2915, 3126},
    {Kind::kBpchar, "", 'i', 'x', 1044, 1045, 2430, 2431, 2913, 10004},
    {Kind::kName, "", 'c', 'p', 34, 35, 2422, 2423, 0, 10028},
    {Kind::kBytea, "", 'i', 'x', 1244, 31, 2412, 2413, 0, 10006},
    {Kind::kUuid, "_", 'c', 'p', 2952, 2953, 2961, 2962, 0, 10065},
    {Kind::kJson, "_", 'i', 'x', 321, 322, 323, 324},
    {Kind::kJsonb, "_", 'i', 'x', 3806, 3804, 3805, 3803, 0, 10088},
    {Kind::kJsonPath, "_", 'i', 'x', 4001, 4003, 4002, 4004},
    {Kind::kChar, "", 'c', 'p', 1245, 33, 2434, 2435, 0, 10007},
    {Kind::kOid, "", 'i', 'p', 1798, 1799, 2418, 2419, 0, 1981},
    {Kind::kRegClass, "", 'i', 'p', 2218, 2219, 2452, 2453},
    {Kind::kRegType, "", 'i', 'p', 2220, 2221, 2454, 2455},
    {Kind::kRegProc, "", 'i', 'p', 44, 45, 2444, 2445},
    {Kind::kRegProcedure, "", 'i', 'p', 2212, 2213, 2446, 2447},
    {Kind::kRegOper, "", 'i', 'p', 2214, 2215, 2448, 2449},
    {Kind::kRegOperator, "", 'i', 'p', 2216, 2217, 2450, 2451},
    {Kind::kRegNamespace, "", 'i', 'p', 4084, 4085, 4087, 4088},
    {Kind::kRegRole, "", 'i', 'p', 4098, 4092, 4094, 4095},
    {Kind::kRegConfig, "", 'i', 'p', 3736, 3737, 3738, 3739},
    {Kind::kRegCollation, "", 'i', 'p', 4193, 4194, 4196, 4197},
    {Kind::kInt2Vector, "", 'i', 'p', 40, 41, 2410, 2411},
    {Kind::kOidVector, "", 'i', 'p', 54, 55, 2420, 2421, 0, 10032},
    {Kind::kXid, "", 'i', 'p', 50, 51, 2440, 2441},
    {Kind::kCid, "", 'i', 'p', 52, 53, 2442, 2443},
    {Kind::kTid, "", 's', 'p', 48, 49, 2438, 2439, 0, 10050},
    {Kind::kAclItem, "", 'd', 'p', 1031, 1032},
    {Kind::kNodeTree, "_", 'i', 'x', 195, 196, 197, 198},
    {Kind::kLsn, "_", 'd', 'p', 3229, 3230, 3238, 3239, 0, 10067},
    {Kind::kInet, "_", 'i', 'm', 910, 911, 2496, 2497, 0, 10015},
    {Kind::kVoid, "_", 'i', 'p', 2298, 2299, 3120, 3121},
    {Kind::kAnyArray, "_", 'd', 'x', 2296, 2297, 2502, 2503, 0, 10000},
});

constexpr ObjectId kCstring = 2275;
constexpr ObjectId kInternal = 2281;
constexpr ObjectId kArraySubscript = 6179;
constexpr ObjectId kNameSubscript = 6180;
constexpr ObjectId kJsonbSubscript = 6098;

BuiltinType PlainTypeFrom(const TypeFacts& facts) {
  const Type type = facts.kind;
  BuiltinType made{.type = type,
                   .name = std::string(type.info().name),
                   .alignment = facts.alignment,
                   .storage = facts.storage,
                   .btree_class = facts.btree_class,
                   .input = facts.input,
                   .output = facts.output,
                   .receive = facts.receive,
                   .send = facts.send,
                   .modifier_input = facts.modifier_input,
                   .modifier_output = facts.modifier_input != 0 ? facts.modifier_input + 1 : 0};
  if (type.IsString() || type.Is(Kind::kNodeTree)) made.collation = 100;
  if (type.Is(Kind::kJsonb)) made.subscript = kJsonbSubscript;
  if (type.Is(Kind::kName)) {
    made.collation = 950;
    made.element = Type(Kind::kChar).oid();
    made.subscript = kNameSubscript;
  }
  if (type.HasElements()) {
    made.element = type.Element().oid();
    made.subscript = kArraySubscript;
  }
  return made;
}

BuiltinType ArrayTypeOf(const BuiltinType& element) {
  return {.type = element.type.Array(),
          .name = "_" + element.name,
          .alignment = element.alignment == 'd' ? 'd' : 'i',
          .storage = 'x',
          .element = element.type.oid(),
          .collation = element.collation,
          .btree_class = 10'000,
          .input = 750,
          .output = 751,
          .receive = 2400,
          .send = 2401,
          .modifier_input = element.modifier_input,
          .modifier_output = element.modifier_output,
          .subscript = kArraySubscript};
}

// The functions for a type's text and binary forms, with names that start with `prefix`.
void AddInputAndOutput(const BuiltinType& of, const std::string& prefix, ObjectId type,
                       std::vector<BuiltinFunction>& functions) {
  const auto taking = [&](ObjectId first) -> std::vector<ObjectId> {
    if (of.modifier_input == 0 && !of.type.is_array && !of.type.Is(Kind::kRecord)) return {first};
    return {first, Type(Kind::kOid).oid(), Type(Kind::kInt4).oid()};
  };
  functions.push_back({of.input, prefix + "in", type, taking(kCstring)});
  functions.push_back({of.output, prefix + "out", kCstring, {type}});
  if (of.receive == 0) return;
  functions.push_back({of.receive, prefix + "recv", type, taking(kInternal)});
  functions.push_back({of.send, prefix + "send", Type(Kind::kBytea).oid(), {type}});
}

std::vector<BuiltinFunction> MakeBuiltinFunctions() {
  std::vector<BuiltinFunction> functions = {
      {3, "heap_tableam_handler", 269, {kInternal}},
      {330, "bthandler", 325, {kInternal}},
      {3816, "array_typanalyze", Type(Kind::kBool).oid(), {kInternal}},
      {kJsonbSubscript, "jsonb_subscript_handler", kInternal, {kInternal}},
      {kArraySubscript, "array_subscript_handler", kInternal, {kInternal}},
      {kNameSubscript, "raw_array_subscript_handler", kInternal, {kInternal}}};
  const Type integer = Kind::kInt4;
  AddInputAndOutput(BuiltinTypeOf(integer.Array()), "array_", Type(Kind::kAnyArray).oid(),
                    functions);
  for (const TypeFacts& facts : kTypeFacts) {
    const BuiltinType of = PlainTypeFrom(facts);
    AddInputAndOutput(of, of.name + facts.joint, of.type.oid(), functions);
    if (of.modifier_input == 0) continue;
    functions.push_back({of.modifier_input, of.name + "typmodin", integer.oid(), {1263}});
    functions.push_back({of.modifier_output, of.name + "typmodout", kCstring, {integer.oid()}});
  }
  return functions;
}

}  // namespace

std::span<const BuiltinType> BuiltinTypes() {
  static const auto kAll = [] {
    std::vector<BuiltinType> all;
    for (const TypeFacts& facts : kTypeFacts) {
      all.push_back(PlainTypeFrom(facts));
      if (all.back().type.info().array_oid != 0) all.push_back(ArrayTypeOf(all.back()));
    }
    return all;
  }();
  return kAll;
}

const BuiltinType& BuiltinTypeOf(const Type& type) {
  const std::span<const BuiltinType> all = BuiltinTypes();
  const auto found =
      std::ranges::find_if(all, [&](const BuiltinType& one) { return one.type.SameAs(type); });
  Require(found != all.end(), "pg_type has the type of every column");
  return *found;
}

std::span<const BuiltinFunction> BuiltinFunctions() {
  static const std::vector<BuiltinFunction> kAll = MakeBuiltinFunctions();
  return kAll;
}

const BuiltinFunction* FindBuiltinFunction(ObjectId oid) {
  const std::span<const BuiltinFunction> all = BuiltinFunctions();
  const auto found = std::ranges::find(all, oid, &BuiltinFunction::oid);
  return found != all.end() ? &*found : nullptr;
}

}  // namespace lakekey::serve
