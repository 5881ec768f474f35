#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "generator/program.hpp"
#include "warpkiln/runtime.hpp"

namespace warpkiln::tools {

/// Compiles the kernels that the cache lacks in up to `jobs` forked processes, and calls
/// `on_compiled` with the index of each. Threads would not do: NVRTC's front end holds a lock for
/// the whole process. Failures are left for the caller to meet. No other thread may be compiling.
void precompile(const Runtime& runtime, std::span<const KernelRequest> requests,
                const Target& target, unsigned jobs,
                const std::function<void(std::size_t)>& on_compiled = {});

}  // namespace warpkiln::tools
