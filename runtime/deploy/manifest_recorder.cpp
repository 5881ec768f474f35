#include "runtime/deploy/manifest_recorder.hpp"

#include <fmt/format.h>

namespace warpkiln {

void ManifestRecorder::add(const ManifestEntry& entry) {
  try {
    const std::scoped_lock lock(mutex_);
    if (!known_.insert(entry.identity()).second) return;
    pending_.push_back(entry);
    with_file_lock(path_, lock_wait_,
                   [this](const std::filesystem::path& file) { write_pending(file); });
    pending_.clear();
  } catch (const Error& error) {
    warnings_.once_about("manifest",
                         fmt::format("cannot record kernels in {}, which is left as it is: {}",
                                     path_.string(), error.what()));
  }
}

void ManifestRecorder::write_pending(const std::filesystem::path& file) {
  const std::string text = read_file(file, manifest_limits.bytes + 1).value_or("");
  std::set<std::string> listed;
  if (!text.empty()) {
    for (const ManifestEntry& entry : decode_manifest(text)) listed.insert(entry.identity());
  }
  std::erase_if(pending_,
                [&](const ManifestEntry& entry) { return listed.contains(entry.identity()); });
  known_.merge(listed);
  if (!pending_.empty()) replace_durably(file, with_entries(text, pending_));
}

}  // namespace warpkiln
