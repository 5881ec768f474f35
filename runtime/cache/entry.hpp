#pragma once

#include <string>
#include <string_view>

#include "generator/digest.hpp"
#include "runtime/cubin.hpp"

// The bytes of one cache file; docs/cache.md gives the layout.
namespace warpkiln {

inline constexpr std::string_view entry_magic = "warpkiln";
constexpr std::size_t max_entry_bytes = std::size_t{256} << 20;

struct Entry {
  Digest key;
  std::string label;
  Cubin cubin;
};

std::string encode_entry(const Entry& entry);

enum class EntryState { sound, damaged, other_format };

struct DecodedEntry {
  EntryState state;
  std::string problem{};  ///< Unless sound.
  Entry entry{};          ///< If sound.
};

/// Checks everything, for any bytes: the driver's load call takes no length.
DecodedEntry decode_entry(std::string_view bytes);

}  // namespace warpkiln
