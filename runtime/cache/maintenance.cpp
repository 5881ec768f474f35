#include "runtime/cache/maintenance.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <tuple>

#include "warpkiln/errors.hpp"

namespace warpkiln {
namespace {

namespace fs = std::filesystem;
using Kind = CacheFileName::Kind;
using State = CacheFile::State;

void inspect_entry(const CacheFolder& folder, CacheFile& file) {
  auto decoded = folder.read(file.path);
  if (!decoded) return;
  if (decoded->state != EntryState::sound) {
    file.state = decoded->state == EntryState::damaged ? State::damaged : State::other_format;
    file.description = decoded->problem;
    return;
  }
  file.state = State::sound;
  file.description = decoded->entry.label;
  file.compiler = decoded->entry.cubin.compiler;
  file.resources = decoded->entry.cubin.resources;
}

/// A file that vanishes meanwhile stays `unfinished`.
CacheFile inspect(const CacheFolder& folder, const fs::directory_entry& item, CacheFileName name) {
  CacheFile file{.path = item.path(), .name = std::move(name), .state = State::unfinished};
  const bool is_entry = file.name.kind == Kind::entry;
  try {
    const auto start = read_file(file.path, entry_magic.size());
    if (!start) return file;
    std::error_code vanished;
    if (const auto bytes = item.file_size(vanished); !vanished) file.bytes = bytes;
    file.written = item.last_write_time(vanished);
    const bool has_our_start =
        file.name.kind == Kind::lock ? start->empty() : entry_magic.starts_with(*start);
    file.is_provably_ours = has_our_start && !item.is_symlink(vanished);
    if (is_entry) inspect_entry(folder, file);
  } catch (const CacheError& error) {
    file.is_provably_ours = false;
    file.description = error.what();
    if (is_entry) file.state = State::damaged;
  }
  return file;
}

bool is_wanted(const CacheFile& file) {
  return file.state == State::sound || file.state == State::other_format;
}

}  // namespace

std::vector<CacheFile> survey(const CacheFolder& folder) {
  folder.require_usable();
  std::vector<CacheFile> files;
  std::error_code error;
  for (fs::directory_iterator item(folder.path(), error), end; !error && item != end;
       item.increment(error)) {
    if (auto name = CacheFileName::parse(item->path().filename())) {
      files.push_back(inspect(folder, *item, std::move(*name)));
    }
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    throw CacheError(fmt::format("cannot list {}: {}", folder.path().string(), error.message()));
  }
  std::ranges::sort(files, [](const CacheFile& left, const CacheFile& right) {
    return std::tie(left.description, left.path) < std::tie(right.description, right.path);
  });
  return files;
}

std::ptrdiff_t count_in_state(const std::vector<CacheFile>& files, State state) {
  return std::count_if(files.begin(), files.end(),
                       [&](const CacheFile& file) { return file.state == state; });
}

std::vector<CacheFile> prune(const CacheFolder& folder, const PruneLimits& limits) {
  std::vector<CacheFile> files = survey(folder);
  std::erase_if(files, [](const CacheFile& file) { return !file.is_provably_ours; });
  // Rubbish first, so that no entry makes room for it.
  std::ranges::stable_sort(files, [](const CacheFile& left, const CacheFile& right) {
    return std::pair(is_wanted(left), left.written) < std::pair(is_wanted(right), right.written);
  });
  std::uintmax_t bytes = total_bytes(files);
  const auto now = fs::file_time_type::clock::now();
  std::vector<CacheFile> deleted;
  for (CacheFile& file : files) {
    const bool is_old =
        limits.age && std::max(now - file.written, fs::file_time_type::duration()) >= *limits.age;
    if (is_wanted(file) && !is_old && bytes <= limits.bytes.value_or(bytes)) continue;
    // The lock proves that no live process is writing this key.
    const auto lock = folder.try_lock(file.name.key);
    if (!lock) continue;
    if (file.name.kind != Kind::lock && unlink(file.path.c_str()) != 0 && errno != ENOENT) {
      throw_file_error("delete", file.path);
    }
    bytes -= file.bytes;
    deleted.push_back(std::move(file));
  }
  return deleted;
}

std::uintmax_t total_bytes(const std::vector<CacheFile>& files) {
  std::uintmax_t bytes = 0;
  for (const CacheFile& file : files) bytes += file.bytes;
  return bytes;
}

}  // namespace warpkiln
