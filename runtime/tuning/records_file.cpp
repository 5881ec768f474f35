#include "runtime/tuning/records_file.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include "generator/digest.hpp"
#include "runtime/environment.hpp"
#include "runtime/files.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln {
namespace {

namespace fs = std::filesystem;

fs::path choose_path(const fs::path& chosen) {
  if (fs::path path = chosen_path(chosen, "WARPKILN_RECORDS"); !path.empty()) return path;
  const fs::path folder = user_folder("XDG_DATA_HOME", ".local/share");
  return folder.empty() ? folder : folder / "tuning.json";
}

/// Differs after any change to the file.
std::string stamp_of(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return "none";
  return fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

RecordsSnapshot load(const fs::path& path) {
  try {
    const auto text = path.empty() ? std::nullopt : read_file(path, max_records_bytes + 1);
    if (!text) return {};
    DecodedRecords decoded = decode_records(*text);
    RecordsSnapshot snapshot{std::move(decoded.records)};
    if (decoded.is_cut_short) {
      snapshot.problem = fmt::format("{} is cut short; its {} whole records are used",
                                     path.string(), snapshot.records.size());
    } else if (!decoded.unreadable.empty()) {
      snapshot.problem =
          fmt::format("{}: {} unreadable records are kept and ignored; the first is {}",
                      path.string(), decoded.unreadable.size(), decoded.unreadable.front());
    }
    return snapshot;
  } catch (const Error& error) {
    return {.problem = fmt::format("{} is not used: {}", path.string(), error.what())};
  }
}

}  // namespace

RecordsFile::RecordsFile(const RuntimeOptions& options)
    : path_(choose_path(options.records)),
      lock_wait_(options.lock_wait),
      warnings_(options.on_warning) {}

std::shared_ptr<const RecordsSnapshot> RecordsFile::read() const {
  std::unique_lock lock(mutex_);
  if (std::string stamp = stamp_of(path_); stamp != stamp_) {
    snapshot_ = std::make_shared<RecordsSnapshot>(load(path_));
    stamp_ = std::move(stamp);
  }
  auto snapshot = snapshot_;
  lock.unlock();
  if (!snapshot->problem.empty()) warn(snapshot->problem);
  return snapshot;
}

void RecordsFile::with_lock(const LockedWork& work) const {
  if (path_.empty()) {
    throw TuningError("tuning records have no place: set WARPKILN_RECORDS, XDG_DATA_HOME or HOME");
  }
  try {
    with_file_lock(path_, lock_wait_, [&](const fs::path& file) {
      work(file, read_file(file, max_records_bytes + 1).value_or(""));
    });
  } catch (const Error& error) {
    throw TuningError(fmt::format("cannot add tuning records to {}, which is left as it is: {}",
                                  path_.string(), error.what()));
  }
}

void RecordsFile::require_writable() const {
  with_lock([](const fs::path&, const std::string& text) { decode_records(text); });
}

void RecordsFile::put(const Record& record) const {
  with_lock([&](const fs::path& file, const std::string& text) {
    const std::string changed = with_record(text, record);
    if (!text.empty() && decode_records(text).is_cut_short) {
      replace_durably(fmt::format("{}.{:.8}.damaged", file.string(), Digest::of(text).hex()), text);
    }
    replace_durably(file, changed);
  });
  const std::scoped_lock lock(mutex_);
  stamp_.clear();  // File times are coarse, and inodes are reused.
}

}  // namespace warpkiln
