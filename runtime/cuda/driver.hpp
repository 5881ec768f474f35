#pragma once

#include <cuda.h>

#include <optional>
#include <string>
#include <string_view>

#include "generator/target.hpp"

/// Calls the CUDA driver, which is opened on first use: WARPKILN_DRIVER(cuMemAlloc)(&pointer, size)
/// throws DriverError on failure, and .unchecked(...) returns the CUresult.
#define WARPKILN_DRIVER(function)                                     \
  ([]() -> const auto& {                                              \
    static const ::warpkiln::DriverFunction<decltype(function)> call( \
        WARPKILN_SYMBOL_NAME(function));                              \
    return call;                                                      \
  }())

// The second step lets cuda.h's macros choose the versioned symbol, such as cuMemAlloc_v2.
#define WARPKILN_SYMBOL_NAME(function) #function

namespace warpkiln {

/// Throws Unavailable if there is no driver, or it lacks the symbol.
void* driver_symbol(const char* name);

/// "CUDA_ERROR_OUT_OF_MEMORY (out of memory)".
std::string describe(CUresult result);

[[noreturn]] void throw_driver_error(std::string_view call, CUresult result);

/// The newest CUDA that the driver supports, if there is one. Does not initialise it.
std::optional<Version> driver_version();

template <typename Signature>
class DriverFunction;

template <typename... Args>
class DriverFunction<CUresult(Args...)> {
 public:
  explicit DriverFunction(const char* name)
      : name_(name), function_(reinterpret_cast<CUresult (*)(Args...)>(driver_symbol(name))) {}

  void operator()(Args... args) const {
    const CUresult result = function_(args...);
    if (result != CUDA_SUCCESS) throw_driver_error(name_, result);
  }

  CUresult unchecked(Args... args) const { return function_(args...); }

 private:
  const char* name_;
  CUresult (*function_)(Args...);
};

}  // namespace warpkiln
