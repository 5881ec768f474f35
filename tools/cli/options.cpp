#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "generator/declaration.hpp"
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

bool is_file(const std::string& word) { return word.find_first_of("./") != std::string::npos; }

/// Keeps them all if none fits, so that the first one says why.
void keep_fitting(std::vector<const Workload*>& chosen, const Axes& axes) {
  const auto gpu = optional_gpu();
  const auto fits = [&](const Workload* workload) {
    try {
      expand(workload->schema, axes);
    } catch (const InvalidArgument&) {
      return false;
    }
    return !gpu || find_kernel(workload->kernel).runs_on(gpu->target());
  };
  if (std::ranges::any_of(chosen, fits)) std::erase_if(chosen, std::not_fn(fits));
}

}  // namespace

Runtime Options::runtime() const {
  return Runtime(
      {.cache_dir = cache_dir,
       .on_warning =
           [](std::string_view message) { fmt::print(stderr, "warpkiln: warning: {}\n", message); },
       .records = records,
       .read_only_cache_dirs = {read_only_cache_dirs.begin(), read_only_cache_dirs.end()}});
}

const Target& Options::target() const {
  if (!arch.empty()) return find_target(arch);
  const auto gpu = optional_gpu();
  return gpu ? gpu->target() : find_target("sm_90a");
}

Device Options::open_gpu() const {
  const Target* asked = arch.empty() ? nullptr : &find_target(arch);
  const Device gpu = Device::current();
  if (asked != nullptr && asked != &gpu.target()) {
    throw InvalidArgument(fmt::format("--arch is {}, but kernels for this GPU must be {}",
                                      asked->name, gpu.target().name));
  }
  gpu.ensure_context();
  return gpu;
}

Template Options::kernel_template() const {
  if (is_file(kernel)) {
    return Template::from_file(kernel,
                               {kernel_in_file, {include_dirs.begin(), include_dirs.end()}});
  }
  require_no_file_flags();
  return Template::builtin(kernel);
}

void Options::require_no_file_flags() const {
  if (!kernel_in_file.empty() || !include_dirs.empty()) {
    throw InvalidArgument(
        "--kernel and --include-dir are for a FILE.cu, not for a built-in kernel");
  }
}

OperatorRequest Options::operators() const {
  std::vector<std::string> words = axes;
  std::vector<const Workload*> chosen;
  for (const Workload& workload : workloads()) chosen.push_back(&workload);
  if (kernel.contains('=')) {
    words.insert(words.begin(), kernel);
  } else if (is_file(kernel)) {
    throw InvalidArgument(fmt::format(
        "{} is not a built-in operator. A template runs and is tuned on its own arguments, from "
        "C++ or Python",
        kernel));
  } else if (!kernel.empty()) {
    chosen = find_workloads(kernel);
  }
  Axes parsed = parse_axes(words);
  if (chosen.size() > 1) keep_fitting(chosen, parsed);
  return {chosen, std::move(parsed)};
}

}  // namespace warpkiln::tools
