#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>

namespace warpkiln {

/// The base of everything that warpkiln throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A kernel name, parameter, target or tensor was refused. Nothing was compiled or launched.
class InvalidArgument : public Error {
 public:
  using Error::Error;
};

/// This machine lacks something that the call needs: the driver, a supported GPU or NVRTC.
class Unavailable : public Error {
 public:
  using Error::Error;
};

/// NVRTC refused the source. The message holds its log.
class CompileError : public Error {
 public:
  using Error::Error;
};

/// The cache folder could not be read or written.
class CacheError : public Error {
 public:
  using Error::Error;
};

/// Strict mode forbade a compile. The message ends with the command that mends the cache.
class CacheMiss : public Error {
 public:
  CacheMiss(const std::string& problem, const std::string& command)
      : Error(problem + ". To add what is missing, run:\n  " + command),
        problem_length_(problem.size()) {}

  /// The message without the command.
  std::string problem() const { return {what(), problem_length_}; }

 private:
  std::size_t problem_length_;
};

/// The tuning records could not be written, or a template could not be tuned.
class TuningError : public Error {
 public:
  using Error::Error;
};

/// A call to the CUDA driver failed.
class DriverError : public Error {
 public:
  using Error::Error;
};

}  // namespace warpkiln
