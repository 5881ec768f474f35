#pragma once

#include <optional>

#include "generator/bucket.hpp"
#include "generator/kernels/moe_align.hpp"
#include "runtime/operators/gemm_plan.hpp"
#include "warpkiln/sorted.hpp"

namespace warpkiln {

struct AlignVariants : KernelVariants<AlignConfig, TokenBucket> {
  using KernelVariants::KernelVariants;
};

/// One launch, or two if the first must count.
struct AlignLaunch : PlannedLaunch<device::AlignArgs> {
  /// All but the outputs. `cta_counts` has align_workspace_bytes().
  static AlignLaunch plan(const AlignConfig& config, const device::PairIds& ids, void* cta_counts,
                          std::int64_t table_length, bool pdl);

  void start(const Kernel& kernel, Stream stream);
};

/// topk_ids, and the map if there is one.
struct CheckedIds {
  CheckedIds(std::string_view operation, const AlignConfig& align, const Tensor& topk_ids,
             const std::optional<Tensor>& expert_map, std::int64_t mapped_experts);

  /// Of the tokens [first, first + count).
  device::PairIds pairs(std::int64_t first, std::int64_t count) const;

  const AlignConfig& config;
  std::int64_t tokens;
  std::int64_t global_experts;
  CheckedTensor ids;
  CheckedTensor map;
};

/// Checks a call and lays out its launch, without the GPU. Nothing if there is nothing to write.
std::optional<AlignLaunch> plan_launch(const AlignConfig& config, const Occupancy& occupancy,
                                       const MoeAlignArgs& args);
std::optional<GemmLaunch> plan_launch(const GemmConfig& config, const Occupancy& occupancy,
                                      const SortedGemmArgs& args);

TokenBucket bucket_of(const AlignConfig& config, const MoeAlignArgs& args);
std::optional<GemmBucket> bucket_of(const GemmConfig& config, const SortedGemmArgs& args);

}  // namespace warpkiln
