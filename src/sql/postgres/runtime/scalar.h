#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "sql/postgres/runtime/datum.h"

/// Turns plain C++ functions into DuckDB's scalar functions: Scalar<Initcap>("pg_initcap").
///
/// Parameters and results may be bool, int16_t, int32_t, int64_t, __int128 (HUGEINT), float,
/// double, string_view or string (VARCHAR, which must be UTF-8), the types of datum.h, and a vector
/// (LIST) or an optional of those. A result may also be a tuple, for a record. A NULL for a
/// parameter that is not optional gives NULL, and one in a list of such values is an error.
/// Threads call the function at once. A PgError that it throws reaches the client.
namespace lakekey::sql::postgres {

namespace scalar {

/// One of DuckDB's types, by its number in the C API.
struct TypeTree {
  int id;
  std::vector<TypeTree> children;
  int scale = 0;  ///< Of a DECIMAL, which has 38 digits.
};

inline constexpr int kDecimalId = 19;
inline constexpr int kListId = 24;
inline constexpr int kStructId = 25;

struct ListEntry {
  std::uint64_t offset;
  std::uint64_t length;
};

/// One of DuckDB's vectors, to read.
class Source {
 public:
  explicit Source(void* vector);

  int type_id() const { return type_id_; }
  bool IsNull(std::size_t row) const {
    return validity_ != nullptr && ((validity_[row / 64] >> (row % 64)) & 1U) == 0;
  }
  template <typename T>
  T At(std::size_t row) const {
    T value;
    std::memcpy(static_cast<void*>(&value), data_ + (row * sizeof(T)), sizeof(T));
    return value;
  }
  std::string_view TextAt(std::size_t row) const {
    // Sixteen bytes: the length, and then a short text itself, or its start and its address.
    constexpr std::size_t kInlineBytes = 12;
    const auto length = At<std::uint32_t>(4 * row);
    return {length <= kInlineBytes ? data_ + (16 * row) + 4 : At<const char*>((2 * row) + 1),
            length};
  }
  datum::Decimal DecimalAt(std::size_t row) const;
  const Source& elements() const { return elements_[0]; }

 private:
  const char* data_;
  const std::uint64_t* validity_;
  int type_id_ = 0;
  int decimal_width_ = 0;
  int decimal_scale_ = 0;
  std::vector<Source> elements_;
};

/// One of DuckDB's vectors, to write.
class Sink {
 public:
  explicit Sink(void* vector);

  template <typename T>
  void Set(std::size_t row, const T& value) {
    std::memcpy(data_ + (row * sizeof(T)), &value, sizeof(T));
  }
  void SetText(std::size_t row, std::string_view text);
  void SetNull(std::size_t row);
  /// Makes room for a list, and returns the row of its first element in child(0).
  std::size_t SetList(std::size_t row, std::size_t length);
  Sink& child(std::size_t index) { return children_[index]; }

 private:
  void Refresh();

  void* vector_;
  char* data_ = nullptr;
  bool is_struct_ = false;
  std::vector<Sink> children_;
};

[[noreturn]] void ThrowNullElement();

template <typename T>
struct Codec;

template <typename T, int Id>
struct FixedCodec {
  static TypeTree Tree() { return {Id, {}}; }
  static T Read(const Source& source, std::size_t row) { return source.At<T>(row); }
  static void Write(Sink& sink, std::size_t row, const T& value) { sink.Set(row, value); }
};

// clang-format off
template <> struct Codec<bool> : FixedCodec<bool, 1> {};
template <> struct Codec<std::int16_t> : FixedCodec<std::int16_t, 3> {};
template <> struct Codec<std::int32_t> : FixedCodec<std::int32_t, 4> {};
template <> struct Codec<std::int64_t> : FixedCodec<std::int64_t, 5> {};
template <> struct Codec<float> : FixedCodec<float, 10> {};
template <> struct Codec<double> : FixedCodec<double, 11> {};
template <> struct Codec<datum::Timestamp> : FixedCodec<datum::Timestamp, 12> {};
template <> struct Codec<datum::Date> : FixedCodec<datum::Date, 13> {};
template <> struct Codec<datum::Time> : FixedCodec<datum::Time, 14> {};
template <> struct Codec<datum::Interval> : FixedCodec<datum::Interval, 15> {};
template <> struct Codec<__int128> : FixedCodec<__int128, 16> {};
template <> struct Codec<datum::Uuid> : FixedCodec<datum::Uuid, 27> {};
template <> struct Codec<datum::TimestampTz> : FixedCodec<datum::TimestampTz, 31> {};
// clang-format on

template <>
struct Codec<std::string_view> {
  static TypeTree Tree() { return {17, {}}; }
  static std::string_view Read(const Source& source, std::size_t row) { return source.TextAt(row); }
  static void Write(Sink& sink, std::size_t row, std::string_view text) { sink.SetText(row, text); }
};

template <>
struct Codec<std::string> : Codec<std::string_view> {
  static std::string Read(const Source& source, std::size_t row) {
    return std::string(source.TextAt(row));
  }
};

template <typename T>
struct BlobCodec {
  static TypeTree Tree() { return {18, {}}; }
  static T Read(const Source& source, std::size_t row) {
    return {decltype(T::bytes)(source.TextAt(row))};
  }
  static void Write(Sink& sink, std::size_t row, const T& blob) { sink.SetText(row, blob.bytes); }
};

template <>
struct Codec<datum::BytesView> : BlobCodec<datum::BytesView> {};
template <>
struct Codec<datum::Bytes> : BlobCodec<datum::Bytes> {};

// The C API has no DECIMAL of any size, so this is declared as ANY.
template <>
struct Codec<datum::Decimal> {
  static TypeTree Tree() { return {34, {}}; }
  static datum::Decimal Read(const Source& source, std::size_t row) {
    return source.DecimalAt(row);
  }
};

template <typename T>
inline constexpr bool kIsOptional = false;
template <typename T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

template <typename T>
struct Codec<std::optional<T>> {
  static TypeTree Tree() { return Codec<T>::Tree(); }
  static std::optional<T> Read(const Source& source, std::size_t row) {
    if (source.IsNull(row)) return std::nullopt;
    return Codec<T>::Read(source, row);
  }
  static void Write(Sink& sink, std::size_t row, const std::optional<T>& value) {
    value ? Codec<T>::Write(sink, row, *value) : sink.SetNull(row);
  }
};

template <typename T>
struct Codec<std::vector<T>> {
  static TypeTree Tree() { return {kListId, {Codec<T>::Tree()}}; }
  static std::vector<T> Read(const Source& source, std::size_t row) {
    const auto [offset, length] = source.At<ListEntry>(row);
    std::vector<T> list;
    list.reserve(length);
    for (std::size_t i = offset; i < offset + length; ++i) {
      if (!kIsOptional<T> && source.elements().IsNull(i)) ThrowNullElement();
      list.push_back(Codec<T>::Read(source.elements(), i));
    }
    return list;
  }
  static void Write(Sink& sink, std::size_t row, const std::vector<T>& list) {
    std::size_t at = sink.SetList(row, list.size());
    for (const auto& element : list) Codec<T>::Write(sink.child(0), at++, element);
  }
};

template <typename... T>
struct Codec<std::tuple<T...>> {
  static TypeTree Tree() { return {kStructId, {Codec<T>::Tree()...}}; }
  static void Write(Sink& sink, std::size_t row, const std::tuple<T...>& record) {
    std::size_t field = 0;
    std::apply([&](const T&... one) { (Codec<T>::Write(sink.child(field++), row, one), ...); },
               record);
  }
};

template <auto Body, typename Result, typename... Args>
struct Adapter {
  static std::vector<TypeTree> Signature() {
    return {Codec<Result>::Tree(), Codec<Args>::Tree()...};
  }
  static void Run(const Source* sources, Sink& sink, std::size_t rows) {
    Loop(sources, sink, rows, std::index_sequence_for<Args...>());
  }
  template <std::size_t... I>
  static void Loop([[maybe_unused]] const Source* sources, Sink& sink, std::size_t rows,
                   std::index_sequence<I...> /*positions*/) {
    for (std::size_t row = 0; row < rows; ++row) {
      if (((!kIsOptional<Args> && sources[I].IsNull(row)) || ...)) {
        sink.SetNull(row);
      } else {
        Codec<Result>::Write(sink, row, Body(Codec<Args>::Read(sources[I], row)...));
      }
    }
  }
};

template <auto Body, typename Result, typename... Args>
Adapter<Body, Result, std::remove_cvref_t<Args>...> AdapterFor(Result (*)(Args...));

}  // namespace scalar

struct RuntimeFunction {
  /// Starts with pg_, and is none of DuckDB's own. Overloads share it.
  std::string_view name;
  std::vector<scalar::TypeTree> (*signature)();  ///< The result, and then the parameters.
  void (*run)(const scalar::Source* arguments, scalar::Sink& result, std::size_t rows);
  /// In place of those two, for what the template cannot make, such as an aggregate: registers the
  /// function with a duckdb_connection.
  void (*install)(void* connection) = nullptr;
};

template <auto Body>
constexpr RuntimeFunction Scalar(std::string_view name) {
  using Made = decltype(scalar::AdapterFor<Body>(Body));
  return {name, Made::Signature, Made::Run};
}

using RuntimeTables = std::vector<std::span<const RuntimeFunction>>;

RuntimeTables GeneralRuntime();
RuntimeTables NumberRuntime();
RuntimeTables TimeRuntime();
RuntimeTables TextRuntime();

}  // namespace lakekey::sql::postgres
