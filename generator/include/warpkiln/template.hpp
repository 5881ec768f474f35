#pragma once

#include <string>
#include <string_view>

#include "warpkiln/parameters.hpp"

namespace warpkiln {

struct KernelDeclaration;

/// CUDA C++ with named compile-time parameters.
class Template {
 public:
  /// One of the kernels that `warpkiln list` shows.
  static Template builtin(std::string_view name);

  /// `source` defines an `extern "C" __global__` function called `name`.
  static Template from_source(std::string name, std::string source);

  const std::string& name() const { return name_; }
  const std::string& source() const { return source_; }

  /// The parameters that a kernel would be built with: checked, and with the defaults filled in.
  Parameters resolve(const Parameters& given) const;

 private:
  Template(std::string name, std::string source, const KernelDeclaration* declaration);

  std::string name_;
  std::string source_;
  const KernelDeclaration* declaration_;
};

}  // namespace warpkiln
