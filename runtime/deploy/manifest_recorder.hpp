#pragma once

#include <chrono>
#include <filesystem>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "runtime/deploy/manifest_text.hpp"
#include "runtime/warnings.hpp"
#include "warpkiln/runtime.hpp"

namespace warpkiln {

/// Adds each new kernel to a manifest at once, because servers seldom exit in good order.
/// Thread-safe, and safe beside other processes.
class ManifestRecorder {
 public:
  ManifestRecorder(std::filesystem::path path, const RuntimeOptions& options)
      : path_(std::move(path)), lock_wait_(options.lock_wait), warnings_(options.on_warning) {}

  /// Trouble only warns, and leaves the file as it is. The next new kernel tries again.
  void add(const ManifestEntry& entry);

 private:
  void write_pending(const std::filesystem::path& file);

  std::filesystem::path path_;
  std::chrono::milliseconds lock_wait_;
  Warnings warnings_;

  std::mutex mutex_;
  std::set<std::string> known_;  ///< What the file was seen to hold, and what is pending.
  std::vector<ManifestEntry> pending_;
};

}  // namespace warpkiln
