#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "generator/schema.hpp"

namespace warpkiln {

/// All that the generator knows of a built-in kernel. Its template is templates/<name>.cu.
struct KernelDeclaration {
  std::string summary;
  Schema schema;

  const std::string& name() const { return schema.owner; }
};

const std::vector<KernelDeclaration>& builtin_kernels();

const KernelDeclaration& find_kernel(std::string_view name);

// One file in kernels/ each.
KernelDeclaration declare_quantize();
KernelDeclaration declare_silu_mul_quant();

}  // namespace warpkiln
