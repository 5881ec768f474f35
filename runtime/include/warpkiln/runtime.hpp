#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "warpkiln/kernel.hpp"
#include "warpkiln/model.hpp"
#include "warpkiln/template.hpp"
#include "warpkiln/tuning.hpp"

namespace warpkiln {

struct RuntimeOptions {
  /// Empty: $WARPKILN_CACHE_DIR, else warpkiln/ in the user's XDG cache folder.
  std::filesystem::path cache_dir{};
  /// How long to wait for another process that is compiling the same kernel, or writing records.
  std::chrono::milliseconds lock_wait = std::chrono::seconds(10);
  /// Called the first time that get() has to do without the disk, and once for each problem with
  /// the tuning records or the manifest. It may be called from another thread.
  std::function<void(std::string_view)> on_warning{};
  /// The file of tuning records. Empty: $WARPKILN_RECORDS, else warpkiln/tuning.json in the user's
  /// XDG data folder.
  std::filesystem::path records{};
  /// Searched in order, before `cache_dir`. Empty: $WARPKILN_READ_ONLY_CACHE_DIRS, with colons.
  std::vector<std::filesystem::path> read_only_cache_dirs{};
  /// Whether get() throws CacheMiss where it would compile. Unset: $WARPKILN_STRICT, else false.
  std::optional<bool> strict{};
  /// The manifest that each loaded kernel is added to. Empty: $WARPKILN_RECORD_MANIFEST, else none.
  std::filesystem::path record_manifest{};
};

/// Of the kernels that a runtime and its copies were asked to load or warm. Launches do not count.
struct CacheCounters {
  std::uint64_t memory_hits = 0;
  std::uint64_t disk_hits = 0;
  std::uint64_t misses = 0;  ///< Compiled, or refused.
  /// Summed over all threads.
  std::chrono::duration<double> compile_time{};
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

struct RuntimeState;
class ManifestRecorder;

/// Turns templates into kernels, through the cache. Thread-safe; copies share their state.
class Runtime {
 public:
  /// Touches neither the disk nor the GPU.
  explicit Runtime(const RuntimeOptions& options = {});

  /// Loads a kernel for the GPU of the current context, compiling it on a miss. A thread without a
  /// context gets the primary one of GPU 0, as from the CUDA runtime. Cache errors only warn.
  Kernel get(const Template& kernel, const Parameters& parameters = {}) const;

  /// As get(), with the kernels that the tuning records now choose for this GPU. Never tunes.
  TunedKernel get_tuned(const Template& kernel, const Parameters& parameters = {}) const;
  /// For an operator of several kernels. A CacheMiss names them all.
  std::vector<TunedKernel> get_tuned(const std::vector<BuiltinKernel>& kernels) const;

  /// Loads every kernel that a run recorded, as get_tuned() would, and returns their number. No
  /// later request for one of them compiles, reads the cache or waits for the GPU.
  std::size_t load_manifest(const std::filesystem::path& manifest) const;

  /// The same for the kernels of Model::from_config().
  Model load_model(const std::filesystem::path& config, const Parallelism& parallelism = {}) const;

  CacheCounters counters() const;

  /// Tries a template's space on copies of the arguments, and records the winner. Every pointer
  /// must be given as a Tensor. Returns at once if the records already hold this search.
  template <typename... Args>
  TuningResult tune(const Template& kernel, const Parameters& parameters,
                    const TuningLaunch& launch, const Args&... args) const {
    return tune_list(kernel, parameters, launch,
                     std::array<Argument, sizeof...(Args)>{Argument(args)...});
  }

  TuningResult tune_list(const Template& kernel, const Parameters& parameters,
                         const TuningLaunch& launch, std::span<const Argument> arguments) const;

  /// An operator's handle, by shape: get(SiluMulQuant{.d = 2048}). It follows the records.
  template <typename Shape>
  Shape::Handle get(const Shape& shape) const {
    return typename Shape::Handle(*this, shape.parameters());
  }

  /// Makes sure that the disk holds the kernel for `target`, such as "sm_90a", and whatever the
  /// records could choose in its place, or throws. Needs no GPU and does not initialise the driver,
  /// so the process may fork afterwards.
  WarmResult warm(const Template& kernel, const Parameters& parameters,
                  std::string_view target) const;

  /// For an operator of several kernels. Gives the result of the last that had to be compiled.
  WarmResult warm(const std::vector<BuiltinKernel>& kernels, std::string_view target) const;

  template <typename Shape>
  WarmResult warm(const Shape& shape, std::string_view target) const {
    if constexpr (requires { Shape::Handle::kernel_template(); }) {
      return warm(Shape::Handle::kernel_template(), shape.parameters(), target);
    } else {
      return warm(shape.parameters(), target);
    }
  }

  RuntimeState& state() const { return *state_; }

 private:
  std::shared_ptr<RuntimeState> state_;
  std::shared_ptr<ManifestRecorder> recorder_;  ///< Null if nothing is recorded.
};

}  // namespace warpkiln
