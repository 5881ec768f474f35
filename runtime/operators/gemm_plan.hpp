#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "generator/kernels/grouped_gemm.hpp"
#include "runtime/cuda/tensor_map.hpp"
#include "runtime/operators/tensor_check.hpp"
#include "runtime/operators/variants.hpp"
#include "warpkiln/gemm.hpp"

// Checking the operands of any grouped GEMM, and laying out its launch.
namespace warpkiln {

struct GemmVariants : KernelVariants<GemmConfig, GemmBucket> {
  using KernelVariants::KernelVariants;
};

/// Its tensor maps are only described, because encoding them needs the driver.
struct GemmLaunch : PlannedLaunch<device::GemmArgs> {
  BoxLayout tokens;  ///< Unused where they are gathered.
  BoxLayout weights;

  /// Row i of the GEMM is then token pairs[i] / top_k.
  void gather(const void* pairs, std::int64_t count, std::int64_t top_k);

  void start(const Kernel& kernel, Stream stream);
};

/// How errors call an FP8 argument.
struct Fp8Names {
  std::string_view values;
  std::string_view scales;
  std::string_view shape;
};

struct Fp8Rows {
  device::StridedRows values;
  device::StridedRows scales;
};

struct CheckedFp8 {
  CheckedTensor values;
  CheckedTensor scales;

  Fp8Rows rows() const { return {values.rows(), scales.rows()}; }
};

struct CheckedWeights : CheckedFp8 {
  device::BlockScales block_scales;
  std::int64_t runs_per_expert;
};

CheckedFp8 check_tokens(std::string_view operation, const Fp8Tensor& tokens, const Fp8Names& names,
                        std::span<const std::int64_t> rows, const GemmConfig& config);

CheckedWeights check_weights(std::string_view operation, const Fp8Tensor& weights,
                             const Fp8Names& names, std::int64_t experts, const GemmConfig& config);

/// A layer's kernels, with its `tuning` for the GEMMs.
std::vector<BuiltinKernel> with_gemm_tuning(std::vector<BuiltinKernel> kernels,
                                            const Parameters& tuning);

inline constexpr std::string_view too_many_gemm_rows = "it may have at most 2^30 rows";

/// What all the GEMMs of one call share.
class GemmPlanner {
 public:
  /// `rows` is [E, T] or [M].
  GemmPlanner(std::string_view operation, const GemmHints& hints, const Dims& rows,
              const GemmExtent& extent);

  std::string_view operation() const { return operation_; }
  std::span<const std::int64_t> rows() const { return {rows_.begin(), rows_.end()}; }
  std::int64_t experts() const { return extent_.experts; }
  bool is_empty() const { return extent_.experts == 0 || extent_.rows == 0; }

  /// Nothing with max_sms, because records are made with the whole GPU.
  std::optional<GemmBucket> bucket() const;

  GemmLaunch plan(const GemmConfig& config, int sms, const Fp8Rows& tokens,
                  const CheckedWeights& weights, const void* counts,
                  const device::StridedRows& out) const;

 private:
  std::string_view operation_;
  GemmHints hints_;
  Dims rows_;
  GemmExtent extent_;
};

}  // namespace warpkiln
