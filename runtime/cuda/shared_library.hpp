#pragma once

#include <dlfcn.h>

#include <filesystem>
#include <string>

namespace warpkiln {

/// A library opened at run time. It is never closed: CUDA's libraries do not survive that.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::filesystem::path& name)
      : handle_(dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL)),
        error_(handle_ == nullptr ? dlerror() : "") {}

  bool is_open() const { return handle_ != nullptr; }

  /// Why it is not open.
  const std::string& error() const { return error_; }

  /// Null if the library has no such symbol.
  template <typename Function>
  Function* find(const char* symbol) const {
    return reinterpret_cast<Function*>(dlsym(handle_, symbol));
  }

 private:
  void* handle_;
  std::string error_;
};

}  // namespace warpkiln
