#pragma once

#include <string_view>

namespace warpkiln {

/// Throws InvalidArgument unless `text` is a C identifier. `role` says what it is for.
void require_identifier(std::string_view text, std::string_view role);

}  // namespace warpkiln
