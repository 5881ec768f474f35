// Loading many kernels in one call.

#include "runtime/cuda/device.hpp"
#include "runtime/deploy/manifest_text.hpp"
#include "runtime/deploy/warm_command.hpp"
#include "runtime/runtime_state.hpp"

namespace warpkiln {
namespace {

namespace fs = std::filesystem;

/// `words` are those of the warm command that compiles the same kernels.
void preload(const Runtime& runtime, std::span<const KernelRequest> requests,
             std::vector<std::string> words) {
  const Device gpu = Device::current();
  gpu.ensure_context();
  try {
    parallel_in_context(requests.size(), [&](std::size_t index) {
      runtime.get_tuned(requests[index].kernel, requests[index].parameters);
    });
  } catch (const CacheMiss& miss) {
    throw CacheMiss(miss.problem(), warm_command(runtime.state(), gpu.target(), std::move(words)));
  }
}

}  // namespace

std::vector<TunedKernel> Runtime::get_tuned(const std::vector<BuiltinKernel>& kernels) const {
  const std::vector<KernelRequest> requests = requests_for(kernels);
  std::vector<TunedKernel> loaded;
  loaded.reserve(requests.size());
  try {
    for (const auto& [kernel, parameters] : requests)
      loaded.push_back(get_tuned(kernel, parameters));
  } catch (const CacheMiss& miss) {
    const auto rest = std::span(requests).subspan(loaded.size());
    throw CacheMiss(miss.problem(),
                    warm_kernels_command(*state_, Device::current().target(), rest));
  }
  return loaded;
}

std::size_t Runtime::load_manifest(const fs::path& manifest) const {
  const std::vector<ManifestEntry> entries = read_manifest(manifest);
  const std::vector<KernelRequest> requests = requests_for(entries, Device::current().target());
  preload(*this, requests, {"--manifest", fs::absolute(manifest)});
  return requests.size();
}

Model Runtime::load_model(const fs::path& config, const Parallelism& parallelism) const {
  Model model = Model::from_config(config, parallelism);
  std::vector<std::string> words{"--model", fs::absolute(config), "--tp",
                                 std::to_string(parallelism.tp)};
  if (parallelism.ep) words.insert(words.end(), {"--ep", std::to_string(*parallelism.ep)});
  preload(*this, requests_for(model.kernels), std::move(words));
  return model;
}

}  // namespace warpkiln
