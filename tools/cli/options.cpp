#include <fmt/format.h>

#include "runtime/cuda/device.hpp"
#include "tools/cli/commands.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln::tools {
namespace {

std::optional<Device> optional_gpu() {
  try {
    return Device::current();
  } catch (const Unavailable&) {
    return std::nullopt;
  }
}

}  // namespace

Runtime Options::runtime() const {
  return Runtime({.cache_dir = cache_dir, .on_warning = [](std::string_view message) {
                    fmt::print(stderr, "warpkiln: warning: {}\n", message);
                  }});
}

const Target& Options::target() const {
  if (!arch.empty()) return find_target(arch);
  const auto gpu = optional_gpu();
  return gpu ? gpu->target() : find_target("sm_90a");
}

}  // namespace warpkiln::tools
