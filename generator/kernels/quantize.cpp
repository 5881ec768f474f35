#include "generator/declaration.hpp"
#include "generator/kernels/quant_family.hpp"

namespace warpkiln {

KernelDeclaration declare_quantize() {
  return {"bf16 rows to FP8, with one scale for every 128 values",
          quant_schema({.name = "quantize",
                        .width_summary = "values in a row",
                        .default_width = 4096,
                        .persistent_warps = 24,
                        .max_warps = 32})};
}

}  // namespace warpkiln
