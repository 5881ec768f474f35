#include <fmt/format.h>
#include <unistd.h>

#include <functional>

#include "generator/declaration.hpp"
#include "runtime/cache/maintenance.hpp"
#include "runtime/cuda/device.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/cuda/nvrtc.hpp"
#include "runtime/runtime_state.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/output.hpp"
#include "tools/gpu/probes.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln::tools {
namespace {

struct Finding {
  std::string subject;
  bool ok;
  std::string detail;
};

Finding examine(std::string subject, const std::function<std::string()>& describe_or_throw) {
  try {
    std::string detail = describe_or_throw();
    return {std::move(subject), true, std::move(detail)};
  } catch (const Error& error) {
    return {std::move(subject), false, error.what()};
  }
}

std::string describe_compiler(const Options& options) {
  const Nvrtc& nvrtc = Nvrtc::instance();
  const Target& target = options.target();
  nvrtc.compile(make_program(embedded_template(embedded_probes(), "empty"), {}, target));
  return fmt::format("NVRTC {} ({}) compiles for {}", nvrtc.version().text(), nvrtc.path().string(),
                     target.name);
}

std::string describe_entries(const CacheFolder& folder) {
  const std::vector<CacheFile> files = survey(folder);
  return fmt::format("{}: {} sound and {} damaged entries", folder.path().string(),
                     count_in_state(files, CacheFile::State::sound),
                     count_in_state(files, CacheFile::State::damaged));
}

std::string describe_cache(const Options& options) {
  const Runtime runtime = options.runtime();
  const CubinStore& store = runtime.state().cubins;
  std::string text;
  for (const CacheFolder& folder : store.read_only_folders()) {
    text += describe_entries(folder) + ", read-only; ";
  }
  text += describe_entries(store.folder());
  std::filesystem::path existing = store.folder().path();
  while (access(existing.c_str(), F_OK) != 0) existing = existing.parent_path();
  const bool is_writable = access(existing.c_str(), W_OK) == 0;
  text += is_writable ? ", writable" : ", read-only";
  if (store.is_strict()) return text + " (strict: a miss is an error)";
  return is_writable ? text : text + " (a miss compiles in memory)";
}

std::string describe_records(const Options& options) {
  const RecordsFile file({.records = options.records});
  const auto snapshot = file.read();
  if (!snapshot->problem.empty()) throw TuningError(snapshot->problem);
  if (file.path().empty()) return "none: set WARPKILN_RECORDS, XDG_DATA_HOME or HOME";
  std::size_t stale = 0;
  for (const Record& record : snapshot->records) {
    for (const KernelDeclaration& kernel : builtin_kernels()) {
      if (record.key.kernel == kernel.name() &&
          record.key.revision != std::to_string(kernel.revision))
        ++stale;
    }
  }
  return fmt::format("{}: {} records, {} of them stale", file.path().string(),
                     snapshot->records.size(), stale);
}

std::string describe_gpu() {
  const Device gpu = Device::current();
  const std::string_view target = gpu.target().name;
  gpu.ensure_context();
  return fmt::format("{} ({}, {} SMs); the driver supports CUDA {}", gpu.name(), target,
                     gpu.sm_count(), driver_version().value_or(Version{}).text());
}

}  // namespace

bool run_doctor(const Options& options) {
  if (!options.arch.empty()) find_target(options.arch);
  const Finding compiler = examine("compiler", [&] { return describe_compiler(options); });
  const Finding cache = examine("cache", [&] { return describe_cache(options); });
  const Finding gpu = examine("gpu", describe_gpu);
  const Finding records = examine("records", [&] { return describe_records(options); });
  // A machine that only warms caches needs no GPU.
  const bool is_healthy = compiler.ok && cache.ok;

  Json checks = Json::array();
  Table table;
  for (const Finding& finding : {compiler, cache, gpu, records}) {
    checks.push_back({{"name", finding.subject}, {"ok", finding.ok}, {"detail", finding.detail}});
    table.push_back({finding.subject, finding.ok ? "ok" : "no", finding.detail});
  }
  if (options.json) {
    print_json({{"version", WARPKILN_VERSION},
                {"can_compile", compiler.ok},
                {"can_launch", gpu.ok},
                {"checks", checks}});
  } else {
    fmt::print("warpkiln {}\n", WARPKILN_VERSION);
    print_table(table, "  ");
  }
  return is_healthy;
}

}  // namespace warpkiln::tools
