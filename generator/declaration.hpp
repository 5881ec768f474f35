#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "generator/schema.hpp"
#include "generator/target.hpp"

namespace warpkiln {

/// All that the generator knows of a built-in kernel. Its template is templates/<name>.cu.
struct KernelDeclaration {
  std::string summary;
  Schema schema;
  /// What the tuner tries. Combinations that the schema refuses are left out.
  std::vector<Axis> space;
  /// Raise it when a change to the kernel could make an old tuning record a bad choice.
  int revision;
  bool needs_hopper = false;

  const std::string& name() const { return schema.owner; }
  bool runs_on(const Target& target) const { return !needs_hopper || target.name == "sm_90a"; }
};

const std::vector<KernelDeclaration>& builtin_kernels();

const KernelDeclaration& find_kernel(std::string_view name);

// Defined in kernels/.
KernelDeclaration declare_attention();
KernelDeclaration declare_combine();
KernelDeclaration declare_dispatch();
KernelDeclaration declare_grouped_gemm();
KernelDeclaration declare_moe_align();
KernelDeclaration declare_pair_gemv();
KernelDeclaration declare_pair_sum();
KernelDeclaration declare_quantize();
KernelDeclaration declare_quantize_qkv();
KernelDeclaration declare_silu_mul_quant();

}  // namespace warpkiln
