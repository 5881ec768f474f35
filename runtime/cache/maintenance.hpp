#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runtime/cache/folder.hpp"

namespace warpkiln {

/// A file that has one of the cache's names.
struct CacheFile {
  enum class State {
    sound,
    damaged,
    other_format,
    unfinished,  ///< A lock, or an entry that is or was being written.
  };

  std::filesystem::path path;
  CacheFileName name;
  State state;
  /// It is a regular file that is empty or starts as an entry does. Only these are ever deleted.
  bool is_provably_ours = false;
  std::uintmax_t bytes = 0;
  std::filesystem::file_time_type written{};
  std::string description{};  ///< A sound entry's label, else what is wrong.
  Version compiler{};
  KernelResources resources{};
};

/// Reads and verifies every file, in the order of their descriptions. Changes nothing.
std::vector<CacheFile> survey(const CacheFolder& folder);

std::ptrdiff_t count_in_state(const std::vector<CacheFile>& files, CacheFile::State state);

std::uintmax_t total_bytes(const std::vector<CacheFile>& files);

/// Which sound entries must go too.
struct PruneLimits {
  std::optional<std::chrono::hours> age{};  ///< Those that were written at least this long ago.
  std::optional<std::uintmax_t> bytes{};    ///< The oldest, until the rest fit.
};

/// Deletes damaged entries, what dead processes left behind, and entries past the limits. Returns
/// what it deleted.
std::vector<CacheFile> prune(const CacheFolder& folder, const PruneLimits& limits = {});

}  // namespace warpkiln
