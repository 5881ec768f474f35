#pragma once

#include <array>
#include <string>
#include <string_view>

namespace warpkiln {

/// An XXH3-128 hash, in xxHash's canonical (big-endian) byte order.
struct Digest {
  std::array<unsigned char, 16> bytes{};

  static Digest of(std::string_view data);

  std::string hex() const;

  bool operator==(const Digest&) const = default;
};

}  // namespace warpkiln
