#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

// File operations that several processes can run on one folder. Failures throw CacheError.
namespace warpkiln {

/// Throws "cannot <action> <path>: <errno's text>".
[[noreturn]] void throw_file_error(std::string_view action, const std::filesystem::path& path);

/// Up to `max_bytes` from the start of a regular file. Nothing if it does not exist.
std::optional<std::string> read_file(const std::filesystem::path& path, std::size_t max_bytes);

/// As read_file(), for a file that the user named. Throws InvalidArgument, also if it is missing.
std::string read_named_file(const std::filesystem::path& path, std::size_t max_bytes);

/// Writes <stem>.<random>.tmp and renames it to `path`. So `path` never holds part of the bytes,
/// and a failure leaves nothing behind. A power cut may still tear the file.
void publish_file(const std::filesystem::path& path, const std::filesystem::path& stem,
                  std::string_view bytes);

/// As publish_file(), for the user's data: it survives a power cut, and keeps the file's mode.
void replace_durably(const std::filesystem::path& path, std::string_view bytes);

/// Calls `work` while no other process is in such a call for the file, and makes its folder first.
/// `work` gets the path behind any links, which is the one to replace.
void with_file_lock(const std::filesystem::path& path, std::chrono::milliseconds wait,
                    const std::function<void(const std::filesystem::path&)>& work);

class FileDescriptor {
 public:
  FileDescriptor(const std::filesystem::path& path, int flags);
  FileDescriptor(FileDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&&) = delete;
  ~FileDescriptor() { close(); }

  /// If not, errno says why.
  bool is_open() const { return number_ >= 0; }
  int number() const { return number_; }
  /// False on an error, which is where NFS reports a failed write.
  bool close();

 private:
  int number_;
};

/// An exclusive lock that the kernel releases when its owner dies. The file goes with the lock.
class FileLock {
 public:
  /// Nothing if someone else holds it.
  static std::optional<FileLock> try_acquire(const std::filesystem::path& path);

  FileLock(FileLock&&) = default;
  FileLock& operator=(FileLock&&) = delete;
  ~FileLock();

 private:
  FileLock(std::filesystem::path path, FileDescriptor file)
      : path_(std::move(path)), file_(std::move(file)) {}

  std::filesystem::path path_;
  FileDescriptor file_;
};

}  // namespace warpkiln
