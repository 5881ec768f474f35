#pragma once

#include <string_view>

namespace warpkiln::testing {

enum class Reader { entry, manifest, records, config, axes };
constexpr int reader_count = 5;

/// Whether the reader takes the bytes. Throws if it fails in any other way than by its own kind of
/// refusal, or if what it took does not survive being written and read again.
bool read_with(Reader reader, std::string_view bytes);

}  // namespace warpkiln::testing
