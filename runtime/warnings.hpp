#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <utility>

namespace warpkiln {

/// Passes each message to the user's callback once. Thread-safe.
class Warnings {
 public:
  explicit Warnings(std::function<void(std::string_view)> callback)
      : callback_(std::move(callback)) {}

  void once(const std::string& message) const { once_about(message, message); }

  /// Only the first message about a topic is passed on.
  void once_about(const std::string& topic, const std::string& message) const {
    std::unique_lock lock(mutex_);
    const bool is_new = topics_.insert(topic).second;
    lock.unlock();
    if (is_new && callback_) callback_(message);
  }

 private:
  std::function<void(std::string_view)> callback_;
  mutable std::mutex mutex_;
  mutable std::set<std::string> topics_;
};

}  // namespace warpkiln
