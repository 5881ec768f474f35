#include "warpkiln/runtime.hpp"

#include <map>
#include <mutex>

#include "runtime/cache/cubin_store.hpp"
#include "runtime/cuda/device.hpp"
#include "runtime/cuda/loader.hpp"

namespace warpkiln {
namespace {

struct LoadedKernel {
  std::mutex mutex;  ///< Held while loading, so that other keys are not kept waiting.
  CUkernel handle = nullptr;
};

/// The memory cache. Kernels are never unloaded, so all runtimes share it and it is never freed.
/// The folder is part of the key so that each folder gets the kernels that are asked of it.
LoadedKernel& loaded_kernel(const std::filesystem::path& folder, const Digest& key) {
  struct Table {
    std::mutex mutex;
    std::map<std::string, LoadedKernel> kernels;
  };
  static auto* const table = new Table;
  const std::scoped_lock lock(table->mutex);
  return table->kernels[key.hex() + folder.native()];
}

}  // namespace

Runtime::Runtime(RuntimeOptions options)
    : store_(std::make_shared<CubinStore>(std::move(options))) {}

Kernel Runtime::get(const Template& kernel, const Parameters& parameters) const {
  // Bad parameters are named even on a machine without a GPU.
  const Parameters resolved = kernel.resolve(parameters);
  const Device device = Device::current();
  const Program program = make_program(kernel, resolved, device.target());
  device.ensure_context();

  Kernel result;
  result.device_ = device.handle();
  result.sm_count_ = device.sm_count();
  result.has_pdl_ = program.target->has_pdl;

  LoadedKernel& loaded = loaded_kernel(store_->folder().path(), program.key());
  const std::scoped_lock lock(loaded.mutex);
  if (loaded.handle == nullptr) {
    result.origin_ = store_->load(
        program, [&](const Cubin& cubin) { loaded.handle = load_kernel(cubin, program.entry); });
  } else {
    function_in_context(loaded.handle);
  }
  result.handle_ = loaded.handle;
  return result;
}

WarmResult Runtime::warm(const Template& kernel, const Parameters& parameters,
                         std::string_view target) const {
  return store_->warm(make_program(kernel, parameters, find_target(target)));
}

}  // namespace warpkiln
