#include "index/proof_file.h"

#include <algorithm>

#include "base/error.h"
#include "base/handle_cache.h"
#include "base/packing.h"
#include "storage/remote.h"

namespace lakekey::index {
namespace {

constexpr std::string_view kProofFormat = " format 3";

std::string_view NameOf(const CacheFile& file) {
  return std::string_view(file.path).substr(file.path.rfind('/') + 1);
}

// Extends `bytes`, which are the start of the file, by `more`.
void ReadOn(const storage::InputFile& file, std::uint64_t more, std::string& bytes) {
  const std::size_t held = bytes.size();
  if (more > static_cast<std::uint64_t>(file.size()) - held) throw CorruptCache();
  bytes.resize(held + more);
  file.ReadAt(static_cast<std::int64_t>(held), more, bytes.data() + held);
}

void ParseHead(Unpacker in, ProofHead& head) {
  for (auto count = in.Next<std::uint64_t>(); count > 0; --count)
    head.bases.emplace_back(in.Text());
  for (std::vector<ProofEntry>& entries : head.entries) {
    for (auto count = in.Next<std::uint64_t>(); count > 0; --count)
      entries.push_back(in.Next<ProofEntry>());
  }
  while (!in.rest().empty()) {
    const auto path = in.Next<std::uint64_t>();
    head.null_keys.emplace(path, in.Text());
  }
}

ProofFile ReadProofHead(const CacheFile& stored) {
  // One request then brings the head of a proof of two thousand files.
  constexpr std::int64_t kFirstBytes = 64 << 10;
  const auto file = storage::OpenKnown(stored.path, {.size = stored.size});
  file->Prefetch(std::array{storage::ByteRange{0, kFirstBytes}});
  std::string bytes;
  const auto next_text = [&] {
    ReadOn(*file, sizeof(std::uint64_t), bytes);
    const std::size_t start = bytes.size();
    ReadOn(*file, Load<std::uint64_t>(&bytes[start - sizeof(std::uint64_t)]), bytes);
    return start;
  };
  ProofFile proof{stored};
  const std::size_t signature = next_text();
  proof.head.signature = bytes.substr(signature);
  if (!proof.head.signature.ends_with(kProofFormat)) return proof;
  const std::size_t head = next_text();
  ReadOn(*file, kChecksumBytes, bytes);
  ParseHead(Unpacker(VerifyChecksum(bytes, 0).substr(head)), proof.head);
  proof.head_bytes = std::ssize(bytes);
  return proof;
}

}  // namespace

std::string ProofFile::name() const { return std::string(NameOf(stored)); }

std::string ProofSignature(const IndexCacheDir& cache_dir) {
  return cache_dir.title() + std::string(kProofFormat);
}

std::string SerializeProof(const ProofHead& head, const BySide<std::string>& records) {
  std::string fields;
  Pack<std::uint64_t>(fields, head.bases.size());
  for (const std::string& name : head.bases) PackText(fields, name);
  for (const std::vector<ProofEntry>& entries : head.entries) {
    Pack<std::uint64_t>(fields, entries.size());
    for (const ProofEntry& entry : entries) Pack(fields, entry);
  }
  for (const auto& [path, rows] : head.null_keys) {
    Pack(fields, path);
    PackText(fields, rows);
  }
  std::string bytes;
  PackText(bytes, head.signature);
  PackText(bytes, fields);
  AppendChecksum(bytes, 0);
  std::string body;
  for (const std::string& side : records) PackText(body, side);
  AppendChecksum(body, 0);
  return bytes + body;
}

ProofFilePtr OpenProofFile(const Context& context, const CacheFile& file) {
  const std::string key = Str("proof {} {} {}", file.size, file.modified_ms, file.path);
  if (ProofFilePtr known = context.cache().Find<ProofFile>(key)) return known;
  try {
    const auto proof = std::make_shared<const ProofFile>(ReadProofHead(file));
    context.cache().Put(key, proof);
    return proof;
  } catch (const CorruptCache&) {
    return nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

std::vector<ProofFilePtr> WithBases(const Context& context, const ProofFilePtr& file,
                                    const std::vector<CacheFile>& listing) {
  std::vector<ProofFilePtr> chain(file->head.bases.size());
  storage::ParallelRequests(context, file->stored.path, chain.size(), [&](std::size_t i) {
    const auto found = std::ranges::find(listing, std::string_view(file->head.bases[i]), NameOf);
    if (found != listing.end()) chain[i] = OpenProofFile(context, *found);
  });
  const auto is_usable = [&](const ProofFilePtr& base) {
    return base && base->head.signature == file->head.signature;
  };
  if (!std::ranges::all_of(chain, is_usable)) return {};
  chain.push_back(file);
  return chain;
}

std::optional<std::string> ReadProofBody(const ProofFile& file) {
  try {
    const std::string bytes = storage::For(file.stored.path).ReadAll(file.stored.path);
    Unpacker in(bytes);
    in.Bytes(file.head_bytes);
    return std::string(VerifyChecksum(in.rest(), 0));
  } catch (const CorruptCache&) {
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace lakekey::index
