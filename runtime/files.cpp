#include "runtime/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>
#include <thread>
#include <tuple>

#include "warpkiln/errors.hpp"

namespace warpkiln {
namespace {

namespace fs = std::filesystem;

/// Only the owner may change code; the folder decides who may read it.
constexpr mode_t file_mode = 0644;

struct stat status_of(const FileDescriptor& file, const fs::path& path) {
  struct stat status{};
  if (fstat(file.number(), &status) != 0) throw_file_error("inspect", path);
  return status;
}

void write_all(const FileDescriptor& file, const fs::path& path, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(file.number(), bytes.data(), bytes.size()));
    if (count < 0) throw_file_error("write", path);
    bytes.remove_prefix(count);
  }
}

void write_and_rename(const fs::path& path, const fs::path& stem, std::string_view bytes,
                      const std::function<bool(const FileDescriptor&)>& finish) {
  // Process ids repeat across the containers that share a folder.
  std::random_device random;
  const fs::path temporary = fmt::format("{}.{:08x}{:08x}.tmp", stem.string(), random(), random());
  FileDescriptor file(temporary, O_WRONLY | O_CREAT | O_EXCL);
  if (!file.is_open()) throw_file_error("create", temporary);
  try {
    write_all(file, temporary, bytes);
    if (!finish(file) || !file.close()) throw_file_error("write", temporary);
    if (rename(temporary.c_str(), path.c_str()) != 0) throw_file_error("publish", path);
  } catch (const CacheError&) {
    unlink(temporary.c_str());
    throw;
  }
}

FileLock wait_for_lock(const fs::path& path, std::chrono::milliseconds wait) {
  const auto deadline = std::chrono::steady_clock::now() + wait;
  do {
    if (auto lock = FileLock::try_acquire(path)) return std::move(*lock);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  } while (std::chrono::steady_clock::now() < deadline);
  throw CacheError(fmt::format("another process keeps holding {}", path.string()));
}

fs::path behind_links(fs::path path) {
  constexpr int most_links = 40;
  for (int i = 0; i < most_links && fs::is_symlink(path); ++i) {
    path = path.parent_path() / fs::read_symlink(path);
  }
  return path;
}

}  // namespace

void throw_file_error(std::string_view action, const fs::path& path) {
  const std::string reason = std::generic_category().message(errno);
  throw CacheError(fmt::format("cannot {} {}: {}", action, path.string(), reason));
}

// O_NONBLOCK: opening a FIFO that stands in a file's place must not hang.
FileDescriptor::FileDescriptor(const fs::path& path, int flags)
    : number_(open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, file_mode)) {}

bool FileDescriptor::close() { return !is_open() || ::close(std::exchange(number_, -1)) == 0; }

std::optional<std::string> read_file(const fs::path& path, std::size_t max_bytes) {
  const FileDescriptor file(path, O_RDONLY);
  if (!file.is_open() && errno == ENOENT) return std::nullopt;
  if (!file.is_open()) throw_file_error("open", path);
  const struct stat status = status_of(file, path);
  if (!S_ISREG(status.st_mode)) throw CacheError(path.string() + " is not a regular file");

  std::string bytes(std::min<std::size_t>(status.st_size, max_bytes), '\0');
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(read(file.number(), &bytes[done], bytes.size() - done));
    if (count < 0) throw_file_error("read", path);
    if (count == 0) bytes.resize(done);
    done += count;
  }
  return bytes;
}

std::string read_named_file(const fs::path& path, std::size_t max_bytes) {
  try {
    if (auto text = read_file(path, max_bytes)) return std::move(*text);
  } catch (const CacheError& error) {
    throw InvalidArgument(error.what());
  }
  throw InvalidArgument(fmt::format("there is no file {}", path.string()));
}

void publish_file(const fs::path& path, const fs::path& stem, std::string_view bytes) {
  write_and_rename(path, stem, bytes, [](const FileDescriptor&) { return true; });
}

void replace_durably(const fs::path& path, std::string_view bytes) {
  write_and_rename(path, path, bytes, [&](const FileDescriptor& file) {
    struct stat old{};
    if (stat(path.c_str(), &old) == 0) {
      // Either may be refused, which is no reason to lose the data.
      std::ignore = fchown(file.number(), old.st_uid, old.st_gid);
      fchmod(file.number(), old.st_mode & ACCESSPERMS);
    }
    return fsync(file.number()) == 0;
  });
}

void with_file_lock(const fs::path& path, std::chrono::milliseconds wait,
                    const std::function<void(const fs::path&)>& work) {
  try {
    const fs::path file = behind_links(path);
    fs::create_directories(file.parent_path());
    const FileLock lock = wait_for_lock(file.string() + ".lock", wait);
    work(file);
  } catch (const fs::filesystem_error& error) {
    throw CacheError(error.what());
  }
}

std::optional<FileLock> FileLock::try_acquire(const fs::path& path) {
  FileDescriptor file(path, O_RDWR | O_CREAT | O_NOFOLLOW);
  if (!file.is_open()) throw_file_error("create", path);
  if (flock(file.number(), LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK) return std::nullopt;
    throw_file_error("lock", path);
  }
  const struct stat status = status_of(file, path);
  if (status.st_nlink == 0) return std::nullopt;  // The last owner removed it after the open.
  if (status.st_size != 0) throw CacheError(path.string() + " is not a lock: it is not empty");
  return FileLock(path, std::move(file));
}

FileLock::~FileLock() {
  if (file_.is_open()) unlink(path_.c_str());
}

}  // namespace warpkiln
