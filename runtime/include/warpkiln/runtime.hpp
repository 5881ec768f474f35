#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "warpkiln/kernel.hpp"
#include "warpkiln/template.hpp"

namespace warpkiln {

struct RuntimeOptions {
  /// Empty: $WARPKILN_CACHE_DIR, else warpkiln/ in the user's XDG cache folder.
  std::filesystem::path cache_dir{};
  /// How long to wait for another process that is compiling the same kernel.
  std::chrono::milliseconds lock_wait = std::chrono::seconds(10);
  /// Called once, the first time that get() has to do without the disk.
  std::function<void(std::string_view)> on_warning{};
};

/// What ptxas reported for a kernel.
struct KernelResources {
  std::uint32_t registers = 0;
  std::uint32_t local_bytes = 0;  ///< Spilled registers and stack, for each thread.
};

struct WarmResult {
  Origin origin;  ///< disk or compiler.
  std::string key;
  KernelResources resources;
};

class CubinStore;

/// Turns templates into kernels, through the cache. Thread-safe; copies share their state.
class Runtime {
 public:
  /// Touches neither the disk nor the GPU.
  explicit Runtime(RuntimeOptions options = {});

  /// Loads a kernel for the GPU of the current context, compiling it on a miss. A thread without a
  /// context gets the primary one of GPU 0, as from the CUDA runtime. Cache errors only warn.
  Kernel get(const Template& kernel, const Parameters& parameters = {}) const;

  /// An operator's handle, by shape: get(SiluMulQuant{.d = 2048}).
  template <typename Shape>
  typename Shape::Handle get(const Shape& shape) const {
    return typename Shape::Handle(*this, shape.parameters());
  }

  /// Makes sure that the disk holds the kernel for `target`, such as "sm_90a", or throws. Needs no
  /// GPU and does not initialise the driver, so the process may fork afterwards.
  WarmResult warm(const Template& kernel, const Parameters& parameters,
                  std::string_view target) const;

  template <typename Shape>
  WarmResult warm(const Shape& shape, std::string_view target) const {
    return warm(Shape::Handle::kernel_template(), shape.parameters(), target);
  }

 private:
  std::shared_ptr<CubinStore> store_;
};

}  // namespace warpkiln
