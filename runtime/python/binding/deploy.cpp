#include <limits>
#include <optional>

#include "runtime/cuda/device.hpp"
#include "runtime/json.hpp"
#include "runtime/python/binding/interop.hpp"

namespace warpkiln::python {
namespace {

/// On that GPU, or for None on the thread's own.
template <typename Work>
ffi::Any on_gpu(const CallReader& reader, const ffi::AnyView& device, const Work& work) {
  std::optional<DeviceScope> scope;
  if (const auto ordinal = reader.count("device", device)) scope.emplace(*ordinal);
  return work(current_runtime());
}

/// (manifest, device)
ffi::Any load_manifest(ffi::PackedArgs given) {
  return on_gpu(CallReader("load_manifest"), given[1],
                [&](const Runtime& runtime) { return runtime.load_manifest(path_of(given[0])); });
}

/// (config, tp, ep, device)
ffi::Any load_model(ffi::PackedArgs given) {
  const CallReader reader("load_model");
  const auto size = [&](std::string_view name, int index) {
    return static_cast<int>(reader.size(name, given[index], std::numeric_limits<int>::max()));
  };
  Parallelism parallelism{size("tp", 1)};
  if (given[2] != nullptr) parallelism.ep = size("ep", 2);
  return on_gpu(reader, given[3], [&](const Runtime& runtime) {
    return text_of(json_of(runtime.load_model(path_of(given[0]), parallelism)));
  });
}

ffi::Any counters(ffi::PackedArgs /*given*/) {
  const CacheCounters counted = current_runtime().counters();
  return text_of(
      Json{counted.memory_hits, counted.disk_hits, counted.misses, counted.compile_time.count()});
}

const Export exported_manifest("load_manifest", load_manifest);
const Export exported_model("load_model", load_model);
const Export exported_counters("counters", counters);

}  // namespace
}  // namespace warpkiln::python
