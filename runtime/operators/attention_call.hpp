#pragma once

#include <optional>

#include "runtime/cuda/tensor_map.hpp"
#include "runtime/operators/attention_tensors.hpp"
#include "runtime/operators/variants.hpp"

namespace warpkiln {

struct AttentionVariants : KernelVariants<AttentionConfig, AttentionBucket> {
  using KernelVariants::KernelVariants;
};

struct AttentionLaunch : PlannedLaunch<device::AttentionKernelArgs> {
  BoxLayout q;
  BoxLayout k;
  BoxLayout v;
  bool are_tickets_zeroed = false;  ///< By the kernel before.

  void start(const Kernel& kernel, Stream stream);
};

/// Checks a call and lays out its launch, without the GPU. Nothing if there is nothing to write.
std::optional<AttentionLaunch> plan_launch(const AttentionConfig& config,
                                           const Occupancy& occupancy, const AttentionFp8Args& args,
                                           std::string_view operation = "attention_fp8");

/// Nothing with max_sms, as records are made with the whole GPU.
std::optional<AttentionBucket> attention_bucket(const AttentionExtent& extent,
                                                const AttentionOptions& options);
std::optional<AttentionBucket> bucket_of(const AttentionConfig& config,
                                         const AttentionFp8Args& args);

}  // namespace warpkiln
