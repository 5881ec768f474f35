#include "runtime/cuda/driver.hpp"

#include <fmt/format.h>

#include "runtime/cuda/shared_library.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln {
namespace {

const SharedLibrary& driver_library() {
  static const SharedLibrary library("libcuda.so.1");
  return library;
}

}  // namespace

void* driver_symbol(const char* name) {
  const SharedLibrary& library = driver_library();
  if (!library.is_open()) {
    throw Unavailable(
        fmt::format("launching needs a GPU, but there is no NVIDIA driver ({})", library.error()));
  }
  void* symbol = library.find<void>(name);
  if (symbol == nullptr) {
    throw Unavailable(fmt::format("the NVIDIA driver has no {}; it must support CUDA {} or later",
                                  name, oldest_cuda.text()));
  }
  return symbol;
}

std::string describe(CUresult result) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  WARPKILN_DRIVER(cuGetErrorName).unchecked(result, &name);
  WARPKILN_DRIVER(cuGetErrorString).unchecked(result, &meaning);
  if (name == nullptr || meaning == nullptr) {
    return fmt::format("CUDA error {}", static_cast<int>(result));
  }
  return fmt::format("{} ({})", name, meaning);
}

void throw_driver_error(std::string_view call, CUresult result) {
  throw DriverError(fmt::format("{} failed: {}", call, describe(result)));
}

std::optional<Version> driver_version() {
  int version = 0;
  if (!driver_library().is_open() ||
      WARPKILN_DRIVER(cuDriverGetVersion).unchecked(&version) != CUDA_SUCCESS) {
    return std::nullopt;
  }
  return Version{version / 1000, version % 1000 / 10};
}

}  // namespace warpkiln
