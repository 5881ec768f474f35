#pragma once

#include <cstdint>
#include <span>

#include "generator/embedded.hpp"
#include "tools/gpu/resources.hpp"
#include "warpkiln/runtime.hpp"

namespace warpkiln {

/// The files of probes/. Defined by cmake/embed.cmake.
std::span<const EmbeddedFile> embedded_probes();

namespace tools {

/// The template <name>.cu among embedded `files`.
Template embedded_template(std::span<const EmbeddedFile> files, const std::string& name);

/// Starts reading the whole buffer, and adds its bytes that are not poison to the uint64 `total`.
void start_counting(const Runtime& runtime, const DeviceBuffer& buffer, const DeviceBuffer& total,
                    Stream stream);

std::uint64_t count_unpoisoned(const Runtime& runtime, const DeviceBuffer& buffer);

void fill_random_bf16(const Runtime& runtime, const DeviceBuffer& buffer);

Kernel empty_kernel(const Runtime& runtime);

}  // namespace tools
}  // namespace warpkiln
