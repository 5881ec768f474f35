#pragma once

#include <cstddef>

namespace warpkiln::testing {

/// How often this thread has called operator new.
std::size_t allocations();

}  // namespace warpkiln::testing
