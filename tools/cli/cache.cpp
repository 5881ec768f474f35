#include <fmt/format.h>

#include <array>

#include "runtime/cache/maintenance.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/output.hpp"

namespace warpkiln::tools {
namespace {

using State = CacheFile::State;
using Files = std::vector<CacheFile>;

// In the order of the enumerators.
constexpr std::array<std::string_view, 4> state_names{"sound", "damaged", "other_format",
                                                      "unfinished"};

std::string_view state_of(const CacheFile& file) {
  return state_names.at(static_cast<std::size_t>(file.state));
}

Json files_json(const Files& files) {
  Json list = Json::array();
  for (const CacheFile& file : files) {
    Json& item = list.emplace_back(Json{{"file", file.path.filename().string()},
                                        {"key", file.name.key},
                                        {"state", state_of(file)},
                                        {"bytes", file.bytes},
                                        {"description", file.description}});
    if (file.state == State::sound) {
      item.update({{"compiler", file.compiler.text()},
                   {"registers", file.resources.registers},
                   {"local_bytes", file.resources.local_bytes}});
    }
  }
  return list;
}

void print_files(const Files& files) {
  Table table{{"KEY", "NVRTC", "REGISTERS", "KERNEL"}};
  for (const CacheFile& file : files) {
    if (file.state != State::sound) continue;
    table.push_back({file.name.key.substr(0, 12), file.compiler.text(),
                     std::to_string(file.resources.registers), file.description});
  }
  if (table.size() > 1) print_table(table);
  for (const CacheFile& file : files) {
    if (file.state == State::sound) continue;
    fmt::print("{}: {}{}{}\n", state_of(file), file.path.filename().string(),
               file.description.empty() ? "" : ": ", file.description);
  }
}

/// Returns whether no entry is damaged.
bool report_survey(const Options& options, bool shows_sound) {
  const CacheFolder folder(options.cache_dir);
  Files files = survey(folder);
  const std::ptrdiff_t sound = count_in_state(files, State::sound);
  const std::ptrdiff_t damaged = count_in_state(files, State::damaged);
  const std::uintmax_t bytes = total_bytes(files);
  if (!shows_sound) {
    std::erase_if(files, [](const CacheFile& file) { return file.state == State::sound; });
  }
  if (options.json) {
    print_json({{"cache_dir", folder.path().string()},
                {"sound", sound},
                {"damaged", damaged},
                {"bytes", bytes},
                {"files", files_json(files)}});
  } else {
    print_files(files);
    fmt::print("{}: {} sound, {} damaged, {} KiB\n", folder.path().string(), sound, damaged,
               bytes / 1024);
  }
  return damaged == 0;
}

}  // namespace

bool run_cache_list(const Options& options) {
  report_survey(options, true);
  return true;
}

bool run_cache_verify(const Options& options) { return report_survey(options, false); }

bool run_cache_prune(const Options& options) {
  std::optional<std::chrono::hours> age;
  if (options.older_than_days) age = std::chrono::days(*options.older_than_days);
  if (options.prune_all) age = std::chrono::hours(0);
  const CacheFolder folder(options.cache_dir);
  const Files deleted = prune(folder, {age, options.max_bytes});
  if (options.json) {
    print_json({{"cache_dir", folder.path().string()},
                {"deleted", deleted.size()},
                {"bytes", total_bytes(deleted)},
                {"files", files_json(deleted)}});
  } else {
    fmt::print("{}: {} deleted, {} KiB\n", folder.path().string(), deleted.size(),
               total_bytes(deleted) / 1024);
  }
  return true;
}

}  // namespace warpkiln::tools
