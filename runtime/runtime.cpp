#include "warpkiln/runtime.hpp"

#include <map>
#include <mutex>

#include "generator/definition.hpp"
#include "generator/signature.hpp"
#include "runtime/cuda/device.hpp"
#include "runtime/cuda/loader.hpp"
#include "runtime/deploy/manifest_recorder.hpp"
#include "runtime/deploy/warm_command.hpp"
#include "runtime/environment.hpp"
#include "runtime/kernel_interface.hpp"
#include "runtime/runtime_state.hpp"
#include "runtime/tuning/record_lookup.hpp"

namespace warpkiln {
namespace {

struct LoadedKernel {
  std::mutex mutex;  ///< Held while loading, so that other keys are not kept waiting.
  CUkernel handle = nullptr;
  std::vector<device::ArgumentFacts> arguments;
  std::map<CUdevice, unsigned> max_shared_bytes;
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

Origin load_from_store(RuntimeState& state, const KernelRequest& request, const Program& program,
                       LoadedKernel& loaded) {
  try {
    return state.cubins.load(program, [&](const Cubin& cubin) {
      auto arguments = read_signature(cubin.image);
      if (!arguments) throw CubinRejected("the cubin of " + program.entry + " has no signature");
      loaded.arguments = std::move(*arguments);
      loaded.handle = load_kernel(cubin, program.entry);
    });
  } catch (const CacheMiss& miss) {
    throw CacheMiss(miss.problem(), warm_kernels_command(state, *program.target, {&request, 1}));
  }
}

}  // namespace

Runtime::Runtime(const RuntimeOptions& options) : state_(std::make_shared<RuntimeState>(options)) {
  const auto manifest = chosen_path(options.record_manifest, "WARPKILN_RECORD_MANIFEST");
  if (!manifest.empty()) recorder_ = std::make_shared<ManifestRecorder>(manifest, options);
}

CacheCounters Runtime::counters() const { return state_->cubins.counters(); }

Kernel Runtime::get(const Template& kernel, const Parameters& parameters) const {
  // Bad parameters are named even on a machine without a GPU.
  Parameters resolved = kernel.resolve(parameters);
  const Device device = Device::current();
  const Program program = make_program(kernel, resolved, device.target());
  device.ensure_context();

  Kernel result;
  result.device_ = device.handle();
  result.sm_count_ = device.sm_count();
  result.has_pdl_ = program.target->has_pdl;

  LoadedKernel& loaded = loaded_kernel(state_->cubins.folder().path(), program.key());
  const std::scoped_lock lock(loaded.mutex);
  if (loaded.handle == nullptr) {
    result.origin_ = load_from_store(*state_, {kernel, resolved}, program, loaded);
  } else {
    state_->cubins.count(Origin::memory);
    function_in_context(loaded.handle);
  }
  const auto [shared, is_new] = loaded.max_shared_bytes.try_emplace(device.handle());
  if (is_new) shared->second = allow_all_shared_memory(loaded.handle, device);
  if (recorder_) {
    // A later version may have other defaults. A user's own are not in the manifest.
    const bool is_builtin = kernel.definition().declaration != nullptr;
    recorder_->add({{kernel, is_builtin ? parameters : resolved}, program.target});
  }
  result.handle_ = loaded.handle;
  result.interface_ = std::make_shared<KernelInterface>(
      KernelInterface{kernel.name(), std::move(resolved), loaded.arguments,
                      kernel.definition().kernel.argument_names, shared->second});
  return result;
}

WarmResult Runtime::warm(const Template& kernel, const Parameters& parameters,
                         std::string_view target) const {
  std::vector<WarmResult> results;
  for (const Parameters& variant :
       with_recorded_variants(state_->records, target, kernel, {kernel.resolve(parameters)})) {
    results.push_back(state_->cubins.warm(make_program(kernel, variant, find_target(target))));
  }
  return results.front();
}

WarmResult Runtime::warm(const std::vector<BuiltinKernel>& kernels, std::string_view target) const {
  WarmResult reported{};
  for (const auto& [name, parameters] : kernels) {
    const WarmResult result = warm(Template::builtin(name), parameters, target);
    if (reported.origin != Origin::compiler || result.origin == Origin::compiler) reported = result;
  }
  return reported;
}

}  // namespace warpkiln
