#include "generator/digest.hpp"

#define XXH_INLINE_ALL
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <xxhash.h>

namespace warpkiln {

Digest Digest::of(std::string_view data) {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, XXH3_128bits(data.data(), data.size()));
  return {std::to_array(canonical.digest)};
}

std::string Digest::hex() const { return fmt::format("{:02x}", fmt::join(bytes, "")); }

}  // namespace warpkiln
