#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>

#include <string>
#include <vector>

#include "runtime/tuning/records_text.hpp"
#include "runtime/warnings.hpp"
#include "warpkiln/runtime.hpp"

namespace warpkiln {

struct RecordsSnapshot {
  std::vector<Record> records{};
  /// Names the file and its damage. Empty if there is none.
  std::string problem{};
};

/// The user's tuning records. Thread-safe, and safe beside other processes.
class RecordsFile {
 public:
  explicit RecordsFile(const RuntimeOptions& options);

  /// Empty if there is no place for records.
  const std::filesystem::path& path() const { return path_; }

  /// What can be read of the file, with a warning if that is not all. It is parsed again only after
  /// a change.
  std::shared_ptr<const RecordsSnapshot> read() const;

  /// Throws TuningError if put() could not work, so that no time is spent on a result that would
  /// be lost.
  void require_writable() const;

  /// Adds a record, or replaces the one with its key. A file that was cut short is first copied to
  /// a name that ends in ".damaged"; one with other damage is left alone. Throws TuningError.
  void put(const Record& record) const;

  /// Each message is passed on once.
  void warn(const std::string& message) const { warnings_.once(message); }

 private:
  using LockedWork = std::function<void(const std::filesystem::path&, const std::string& text)>;

  void with_lock(const LockedWork& work) const;

  std::filesystem::path path_;
  std::chrono::milliseconds lock_wait_;
  Warnings warnings_;

  mutable std::mutex mutex_;
  mutable std::string stamp_;
  mutable std::shared_ptr<const RecordsSnapshot> snapshot_;
};

}  // namespace warpkiln
