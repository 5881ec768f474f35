#pragma once

#include <span>
#include <string>
#include <vector>

#include "generator/program.hpp"
#include "runtime/runtime_state.hpp"

// The shell commands that a CacheMiss names.
namespace warpkiln {

/// `warpkiln warm <words>`, for this target, and the runtime's cache and records.
std::string warm_command(const RuntimeState& state, const Target& target,
                         std::vector<std::string> words);

/// A line for each of the kernels.
std::string warm_kernels_command(const RuntimeState& state, const Target& target,
                                 std::span<const KernelRequest> requests);

}  // namespace warpkiln
