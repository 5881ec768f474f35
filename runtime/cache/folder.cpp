#include "runtime/cache/folder.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <regex>

#include "runtime/environment.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln {
namespace {

namespace fs = std::filesystem;

/// Unlike fs::create_directories, gives each folder its mode from the start.
void make_folders(const fs::path& path, mode_t mode) {
  fs::path prefix;
  for (const fs::path& part : path) {
    prefix /= part;
    if (access(prefix.c_str(), F_OK) == 0) continue;
    if (mkdir(prefix.c_str(), mode) != 0 && errno != EEXIST) throw_file_error("create", prefix);
  }
}

}  // namespace

std::optional<CacheFileName> CacheFileName::parse(const std::string& name) {
  static const std::regex pattern(
      R"(([0-9a-f]{32})\.(?:(cuda[0-9]{2}\.kiln)|([0-9a-f]{16}\.tmp)|lock))");
  std::smatch match;
  if (!std::regex_match(name, match, pattern)) return std::nullopt;
  if (match[2].matched) return CacheFileName{Kind::entry, match[1]};
  return CacheFileName{match[3].matched ? Kind::temporary : Kind::lock, match[1]};
}

CacheFolder::CacheFolder(const fs::path& chosen)
    : path_(chosen_path(chosen, "WARPKILN_CACHE_DIR")), is_default_(path_.empty()) {
  if (is_default_) path_ = user_folder("XDG_CACHE_HOME", ".cache");
}

void CacheFolder::require_usable() const {
  if (path_.empty()) {
    throw CacheError("there is no cache folder: set WARPKILN_CACHE_DIR, XDG_CACHE_HOME or HOME");
  }
  struct stat status{};
  if (!is_default_ || stat(path_.c_str(), &status) != 0) return;
  const bool is_trusted_owner = status.st_uid == geteuid() || status.st_uid == 0;
  if (!is_trusted_owner || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    throw CacheError(fmt::format(
        "other users can write to {}, and entries are executable code: make it private, or choose "
        "a folder with WARPKILN_CACHE_DIR",
        path_.string()));
  }
}

void CacheFolder::create() const {
  // A chosen folder is often warmed by one user and read by another.
  make_folders(path_, is_default_ ? 0700 : 0755);
  require_usable();
}

fs::path CacheFolder::entry_path(std::string_view key, int cuda_major) const {
  return path_ / fmt::format("{}.cuda{}.kiln", key, cuda_major);
}

std::optional<DecodedEntry> CacheFolder::read(const fs::path& file) const {
  require_usable();
  std::error_code unknown_size;  // Reading will say why.
  if (fs::file_size(file, unknown_size) > max_entry_bytes && !unknown_size) {
    return DecodedEntry{EntryState::damaged,
                        fmt::format("larger than {} MiB", max_entry_bytes >> 20)};
  }
  const auto bytes = read_file(file, max_entry_bytes);
  if (!bytes) return std::nullopt;
  DecodedEntry decoded = decode_entry(*bytes);
  const Entry& entry = decoded.entry;
  if (decoded.state == EntryState::sound &&
      file != entry_path(entry.key.hex(), entry.cubin.compiler.major)) {
    return DecodedEntry{EntryState::damaged, "holds another entry than its name says"};
  }
  return decoded;
}

void CacheFolder::publish(const Entry& entry) const {
  create();
  const std::string key = entry.key.hex();
  // After a power cut, the checksum turns a torn file into a miss.
  publish_file(entry_path(key, entry.cubin.compiler.major), path_ / key, encode_entry(entry));
}

std::optional<FileLock> CacheFolder::try_lock(std::string_view key) const {
  create();
  return FileLock::try_acquire(path_ / fmt::format("{}.lock", key));
}

}  // namespace warpkiln
