#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "generator/program.hpp"
#include "runtime/cache/folder.hpp"
#include "runtime/warnings.hpp"
#include "warpkiln/errors.hpp"
#include "warpkiln/runtime.hpp"

namespace warpkiln {

/// Finds a program's cubin on disk, or compiles and publishes it, once among all processes.
class CubinStore {
 public:
  explicit CubinStore(const RuntimeOptions& options);

  /// The writable one.
  const CacheFolder& folder() const { return folders_.back(); }
  std::span<const CacheFolder> read_only_folders() const {
    return {folders_.begin(), folders_.end() - 1};
  }
  bool is_strict() const { return is_strict_; }

  /// Passes the cubin to `use`. If that throws CubinRejected for an entry, the entry is a miss.
  /// NVRTC is opened only on a miss, and trouble with the disk only warns. In strict mode a miss
  /// throws CacheMiss, without a command.
  Origin load(const Program& program, const std::function<void(const Cubin&)>& use);

  /// The entry that warm() would keep.
  std::optional<Cubin> find_current(const Digest& key) const;

  /// Leaves the entry in the writable folder, or throws. It rebuilds what an older compiler made,
  /// copies what a read-only folder has, and compiles in strict mode too.
  WarmResult warm(const Program& program);

  void count(Origin origin);
  CacheCounters counters() const;

 private:
  using ErrorHandler = std::function<void(const CacheError&)>;

  /// After a first `look_up` has failed. The fresh cubin, or nothing if another process made one.
  std::optional<Cubin> compile_unless_found(const Program& program, const Digest& key,
                                            const std::function<bool()>& look_up,
                                            const ErrorHandler& on_publish_error);

  std::string describe_miss(const Program& program, const std::string& rejection) const;
  void warn_of_missing_folders() const;

  std::vector<CacheFolder> folders_;  ///< In the order of the search.
  bool is_strict_;
  std::chrono::milliseconds lock_wait_;
  Warnings warnings_;

  mutable std::mutex mutex_;
  CacheCounters counters_;
};

}  // namespace warpkiln
