#include "keys/mix.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "keys/mix.cc"
#include "base/simd_targets.h"
// The targets are chosen before these.
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lakekey::keys::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The finaliser of SplitMix64: a bijection in which every input bit reaches every output bit.
void Mix(const std::uint64_t* words, std::uint64_t* hashes, std::size_t count) {
  const hn::ScalableTag<std::uint64_t> tag;
  const auto mix = [&](auto word, auto hash) HWY_ATTR {
    auto x = hn::Add(hn::Xor(word, hash), hn::Set(tag, 0x9e3779b97f4a7c15));
    x = hn::Mul(hn::Xor(x, hn::ShiftRight<30>(x)), hn::Set(tag, 0xbf58476d1ce4e5b9));
    x = hn::Mul(hn::Xor(x, hn::ShiftRight<27>(x)), hn::Set(tag, 0x94d049bb133111eb));
    return hn::Xor(x, hn::ShiftRight<31>(x));
  };
  std::size_t i = 0;
  for (; i + hn::Lanes(tag) <= count; i += hn::Lanes(tag)) {
    hn::StoreU(mix(hn::LoadU(tag, words + i), hn::LoadU(tag, hashes + i)), tag, hashes + i);
  }
  const std::size_t rest = count - i;
  hn::StoreN(mix(hn::LoadN(tag, words + i, rest), hn::LoadN(tag, hashes + i, rest)), tag,
             hashes + i, rest);
}

}  // namespace
}  // namespace lakekey::keys::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lakekey::keys {

HWY_EXPORT(Mix);

void MixInto(const std::uint64_t* words, std::uint64_t* hashes, std::size_t count) {
  HWY_DYNAMIC_DISPATCH(Mix)(words, hashes, count);
}

}  // namespace lakekey::keys
#endif
