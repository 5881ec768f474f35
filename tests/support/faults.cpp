#include "tests/support/faults.hpp"

#include <sys/types.h>

#include <cerrno>

namespace warpkiln::testing {
namespace {

const Fault* active = nullptr;

}  // namespace

Fault::Fault(std::string_view call, std::function<int()> intercept)
    : call_(call), intercept_(std::move(intercept)) {
  active = this;
}

Fault::~Fault() { active = nullptr; }

bool Fault::fails(std::string_view call) {
  if (active == nullptr || active->call_ != call) return false;
  errno = active->intercept_();
  return errno != 0;
}

}  // namespace warpkiln::testing

// The linker's --wrap sends this program's calls here, but not those of shared libraries.
#define WRAP(Result, name, parameters, arguments)                                 \
  extern "C" Result __real_##name parameters;                                     \
  extern "C" Result __wrap_##name parameters {                                    \
    return warpkiln::testing::Fault::fails(#name) ? -1 : __real_##name arguments; \
  }

WRAP(int, open, (const char* path, int flags, mode_t mode), (path, flags, mode))
WRAP(ssize_t, read, (int file, void* bytes, size_t count), (file, bytes, count))
WRAP(ssize_t, write, (int file, const void* bytes, size_t count), (file, bytes, count))
WRAP(int, flock, (int file, int operation), (file, operation))
WRAP(int, rename, (const char* from, const char* to), (from, to))
