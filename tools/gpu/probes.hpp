#pragma once

#include <span>

#include "runtime/tuning/probes.hpp"

namespace warpkiln {

/// The files of probes/. Defined by cmake/embed.cmake.
std::span<const EmbeddedFile> embedded_probes();

namespace tools {

void fill_random_bf16(const Runtime& runtime, const DeviceBuffer& buffer);

/// N(0, 1) in bf16.
void fill_normal(const Runtime& runtime, const DeviceBuffer& buffer, std::uint64_t seed);

constexpr float random_fp8_deviation = 111;

void fill_random_fp8(const Runtime& runtime, const DeviceBuffer& buffer, std::uint64_t seed,
                     bool is_positive = false);

Kernel empty_kernel(const Runtime& runtime);

}  // namespace tools
}  // namespace warpkiln
