#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "generator/digest.hpp"
#include "generator/render.hpp"
#include "generator/target.hpp"
#include "warpkiln/template.hpp"

namespace warpkiln {

/// The version of the key's recipe and of the cache entry's layout.
constexpr std::uint32_t cache_format = 1;

/// Everything that decides a cubin, apart from the compiler's version.
struct Program {
  std::string entry;  ///< The __global__ function.
  std::string label;  ///< For people: the kernel, its target and its parameters.
  RenderedSource source;
  const Target* target;
  std::vector<std::string> options;

  /// Holds no path, time or host name, so a cache can be moved.
  Digest key() const;
};

struct KernelRequest {
  Template kernel;
  Parameters parameters;
};

std::vector<KernelRequest> requests_for(std::span<const BuiltinKernel> kernels);

/// Throws Unavailable for a built-in kernel that the target cannot run.
Program make_program(const Template& kernel, const Parameters& given, const Target& target);

}  // namespace warpkiln
