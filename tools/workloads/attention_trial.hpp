#pragma once

#include "tools/workloads/qkv_reference.hpp"
#include "tools/workloads/real_rows.hpp"
#include "warpkiln/attention.hpp"

namespace warpkiln::tools {

/// The tensors of attention and its quantiser. Q, K and V are N(0, 1), and all else is NaN.
class AttentionTrial {
 public:
  AttentionTrial(Runtime runtime, AttentionProblem problem, std::uint64_t seed);

  const AttentionProblem& problem() const { return problem_; }
  const RowBuffer& input(QkvIndex part) const { return inputs_.at(part); }

  QuantizeQkvArgs quantizer_args() const;
  AttentionFp8Args fp8_args() const;
  AttentionArgs args() const;

  // These launch on the default stream, with the tunable parameters of `tuning`.
  void quantize(const Parameters& tuning = {}) const;
  void attend_from_fp8(const Parameters& tuning = {}) const;
  void attend(const Parameters& tuning = {}) const;

  // These wait for the GPU.
  HostQkv inputs() const;
  /// Rounds them to bf16.
  void set_inputs(const HostQkv& values) const;
  HostFp8Qkv fp8() const;
  /// Only the codes and scales.
  void set_fp8(const HostFp8Qkv& values) const;
  AttentionResult result() const;
  void poison_result() const;

  Verdict verify_quantizer() const;
  /// Against the dequantised inputs.
  Verdict verify_from_fp8() const;
  /// Against the bf16 inputs.
  AttentionErrors errors() const;
  /// The result must be that of the two operators apart, which this runs and verifies. With enough
  /// rows and heads for the statistics, it must be within 5.6% of the reference too.
  Verdict verify() const;

 private:
  /// Rows of d values, as a tensor by token and head.
  Tensor by_head(const RowBuffer& rows, QkvIndex part) const;
  /// Splits the rows into [B, `leading`...], or into `leading` if the sequences are packed.
  Tensor split(const RowBuffer& rows, std::vector<std::int64_t> leading) const;
  Fp8Qkv fp8_tensors() const;
  std::optional<PackedSequences> packed() const;
  std::int64_t stray_bytes() const;

  Runtime runtime_;
  AttentionProblem problem_;
  std::vector<RowBuffer> inputs_;
  std::vector<RowBuffer> codes_;
  std::vector<RowBuffer> scales_;
  std::vector<RowBuffer> starts_;
  RowBuffer offsets_;
  RowBuffer sink_keys_;
  RowBuffer sink_scores_;
  RowBuffer sink_values_;
  RowBuffer out_;
  RowBuffer lse_;
  DeviceBuffer workspace_;
};

}  // namespace warpkiln::tools
