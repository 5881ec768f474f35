#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "generator/schema.hpp"
#include "tools/workloads/expert_weights.hpp"
#include "warpkiln/gemm.hpp"

namespace warpkiln::tools {

enum class GemmKind { masked, contiguous, layer };

/// The kernel's parameters that an operator of one GEMM leaves open.
Schema single_gemm_schema(const std::string& name);

/// A layer's kernels, with the tunable parameters of `given` in its GEMMs: with an EPILOGUE, only
/// in that one. What is left out stays so, for the handle to follow the records.
std::vector<BuiltinKernel> with_given_tuning(std::vector<BuiltinKernel> kernels,
                                             const Parameters& given);

/// One use of masked_gemm, contiguous_gemm or masked_moe, apart from the data.
struct GemmProblem {
  GemmKind kind = GemmKind::masked;
  /// The kernel's, or for the layer those of masked_moe_schema() and any that tune. With an
  /// EPILOGUE, the layer's tuning is for that GEMM alone.
  Parameters parameters{};
  int experts = 1;
  int capacity = 0;  ///< T, or all the flat rows.
  int alignment = 1;
  std::optional<float> limit{};
  /// Unused elements after each row of the tokens and of the output.
  int row_padding = 0;
  bool is_positive = false;
  GemmHints hints{};

  /// Resolved, for each of its GEMMs.
  std::vector<Parameters> gemms() const;

  /// From masked_m or row_ends.
  RealRows real_rows(const std::vector<int>& counts) const;

  /// masked_m or row_ends for experts of these sizes.
  std::vector<int> counts_for(std::vector<int> sizes) const;

  Dims rows_of(std::int64_t width) const;
};

/// Any of the three handles. A single GEMM takes `recv_x` and `w13`, and `masked_m` as its counts.
using GemmOperator = std::function<void(const MaskedMoeArgs&, Stream)>;

GemmOperator get_operator(const Runtime& runtime, const GemmProblem& problem);

/// A problem's GPU memory: random weights, and all else poisoned.
struct GemmTensors {
  GemmTensors(const Runtime& runtime, const GemmProblem& problem, std::uint64_t seed);

  void write_counts(const std::vector<int>& values) const;

  RowBuffer tokens;
  ScaleBuffer token_scales;
  std::vector<ExpertWeights> weights;  ///< For each GEMM.
  DeviceBuffer counts;
  RowBuffer out;
  DeviceBuffer workspace;
  MaskedMoeArgs args;
};

}  // namespace warpkiln::tools
