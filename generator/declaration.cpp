#include "generator/declaration.hpp"

namespace warpkiln {

const std::vector<KernelDeclaration>& builtin_kernels() {
  static const std::vector<KernelDeclaration> kernels{
      declare_quantize(),     declare_silu_mul_quant(), declare_grouped_gemm(), declare_dispatch(),
      declare_combine(),      declare_moe_align(),      declare_pair_gemv(),    declare_pair_sum(),
      declare_quantize_qkv(), declare_attention()};
  return kernels;
}

const KernelDeclaration& find_kernel(std::string_view name) {
  return find_named(builtin_kernels(), name, "kernel", &KernelDeclaration::name);
}

}  // namespace warpkiln
