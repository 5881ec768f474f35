#include "runtime/cache/cubin_store.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <sstream>
#include <thread>

#include "generator/schema.hpp"
#include "runtime/cuda/loader.hpp"
#include "runtime/cuda/nvrtc.hpp"
#include "runtime/environment.hpp"

namespace warpkiln {
namespace {

constexpr std::chrono::milliseconds poll_interval{2};

std::vector<CacheFolder> folders_of(const RuntimeOptions& options) {
  std::vector<std::filesystem::path> read_only = options.read_only_cache_dirs;
  if (read_only.empty()) {
    std::istringstream list(environment("WARPKILN_READ_ONLY_CACHE_DIRS").value_or(""));
    for (std::string path; std::getline(list, path, ':');) read_only.emplace_back(path);
  }
  std::erase(read_only, "");
  std::vector<CacheFolder> folders(read_only.begin(), read_only.end());
  folders.emplace_back(options.cache_dir);
  return folders;
}

bool strict_in_environment() {
  const std::string value = environment("WARPKILN_STRICT").value_or("0");
  if (value == "1" || value == "true") return true;
  if (value == "0" || value == "false") return false;
  throw InvalidArgument(
      fmt::format("WARPKILN_STRICT is {:?}, but must be 1, 0, true or false", value));
}

std::optional<Cubin> read_sound(const CacheFolder& folder, const Digest& key, int major) {
  auto decoded = folder.read(folder.entry_path(key.hex(), major));
  if (!decoded || decoded->state != EntryState::sound) return std::nullopt;
  return std::move(decoded->entry.cubin);
}

std::optional<Version> compiler_version() {
  try {
    return Nvrtc::instance().version();
  } catch (const Unavailable&) {
    return std::nullopt;  // A miss will say so.
  }
}

std::optional<Cubin> read_current(const CacheFolder& folder, const Digest& key) {
  const std::optional<Version> compiler = compiler_version();
  for (const int major : compiler ? std::vector{compiler->major} : loadable_cuda_majors()) {
    auto found = read_sound(folder, key, major);
    if (found && !(compiler && found->compiler.is_before(*compiler))) return found;
  }
  return std::nullopt;
}

/// The lock only saves duplicate work, so a folder that cannot give one is no reason to wait.
struct LockAttempt {
  std::optional<FileLock> lock;
  bool is_busy;
};

LockAttempt attempt_lock(const CacheFolder& folder, const std::string& key) {
  try {
    auto lock = folder.try_lock(key);
    const bool is_busy = !lock;
    return {std::move(lock), is_busy};
  } catch (const CacheError&) {
    return {std::nullopt, false};
  }
}

}  // namespace

CubinStore::CubinStore(const RuntimeOptions& options)
    : folders_(folders_of(options)),
      is_strict_(options.strict ? *options.strict : strict_in_environment()),
      lock_wait_(options.lock_wait),
      warnings_(options.on_warning) {}

std::optional<Cubin> CubinStore::compile_unless_found(const Program& program, const Digest& key,
                                                      const std::function<bool()>& look_up,
                                                      const ErrorHandler& on_publish_error) {
  using Clock = std::chrono::steady_clock;
  const Nvrtc& compiler = Nvrtc::instance();
  const auto deadline = Clock::now() + lock_wait_;
  while (true) {
    const LockAttempt attempt = attempt_lock(folder(), key.hex());
    if (look_up()) return std::nullopt;
    if (const auto start = Clock::now(); !attempt.is_busy || start >= deadline) {
      count(Origin::compiler);
      Entry entry{key, program.label, compiler.compile(program)};
      {
        const std::scoped_lock lock(mutex_);
        counters_.compile_time += Clock::now() - start;
      }
      try {
        folder().publish(entry);
      } catch (const CacheError& error) {
        on_publish_error(error);
      }
      return std::move(entry.cubin);
    }
    std::this_thread::sleep_for(poll_interval);
  }
}

Origin CubinStore::load(const Program& program, const std::function<void(const Cubin&)>& use) {
  const Digest key = program.key();
  const auto warn = [&](const CacheError& error) {
    warnings_.once_about("disk", fmt::format("{}{}", error.what(),
                                             is_strict_ ? "" : "; kernels are compiled in memory"));
  };
  std::set<std::string> rejected;
  std::string rejection;
  const auto use_entry = [&](const CacheFolder& searched, int major) {
    std::optional<Cubin> cubin;
    try {
      cubin = read_sound(searched, key, major);
      if (!cubin || rejected.contains(cubin->image)) return false;
      use(*cubin);
      count(Origin::disk);
      return true;
    } catch (const CubinRejected& error) {
      rejected.insert(cubin->image);
      rejection = error.what();
    } catch (const CacheError& error) {
      warn(error);
    }
    return false;
  };
  const std::vector<int> majors = loadable_cuda_majors();
  const auto use_folder = [&](const CacheFolder& searched) {
    return std::ranges::any_of(majors, [&](int major) { return use_entry(searched, major); });
  };
  if (std::ranges::any_of(folders_, use_folder)) return Origin::disk;

  warn_of_missing_folders();
  if (is_strict_) {
    count(Origin::compiler);
    throw CacheMiss(describe_miss(program, rejection), "");
  }
  const auto fresh = compile_unless_found(program, key, [&] { return use_folder(folder()); }, warn);
  if (!fresh) return Origin::disk;
  use(*fresh);
  return Origin::compiler;
}

std::optional<Cubin> CubinStore::find_current(const Digest& key) const {
  return read_current(folder(), key);
}

WarmResult CubinStore::warm(const Program& program) {
  const Digest key = program.key();
  std::optional<Cubin> found = find_current(key);
  for (const CacheFolder& other : read_only_folders()) {
    if (found) break;
    found = read_current(other, key);
    if (found) folder().publish({key, program.label, *found});
  }
  if (!found) {
    const auto fresh = compile_unless_found(
        program, key, [&] { return (found = find_current(key)).has_value(); },
        [](const CacheError& error) { throw error; });
    if (fresh) return {Origin::compiler, key.hex(), fresh->resources};
  }
  count(Origin::disk);
  return {Origin::disk, key.hex(), found->resources};
}

void CubinStore::count(Origin origin) {
  const std::scoped_lock lock(mutex_);
  if (origin == Origin::memory) ++counters_.memory_hits;
  if (origin == Origin::disk) ++counters_.disk_hits;
  if (origin == Origin::compiler) ++counters_.misses;
}

CacheCounters CubinStore::counters() const {
  const std::scoped_lock lock(mutex_);
  return counters_;
}

std::string CubinStore::describe_miss(const Program& program, const std::string& rejection) const {
  std::vector<std::string> searched;
  for (const CacheFolder& each : folders_) {
    if (!each.path().empty()) searched.push_back(each.path());
  }
  return fmt::format("strict mode forbids compiling, and {} has no entry from NVRTC {} for {}{}",
                     searched.empty() ? "the cache" : "the cache in " + alternatives(searched),
                     fmt::join(loadable_cuda_majors(), " or "), program.label,
                     rejection.empty() ? "" : " that loads: " + rejection);
}

void CubinStore::warn_of_missing_folders() const {
  for (const CacheFolder& other : read_only_folders()) {
    if (std::error_code unknown; !std::filesystem::is_directory(other.path(), unknown)) {
      warnings_.once(fmt::format("there is no read-only cache folder {}", other.path().string()));
    }
  }
}

}  // namespace warpkiln
