#pragma once

#include <cstdint>
#include <vector>

#include "tools/workloads/expert_weights.hpp"
#include "tools/workloads/quant_output.hpp"
#include "tools/workloads/routed_ids.hpp"
#include "warpkiln/sorted.hpp"

namespace warpkiln::tools {

/// One run of moe_align_block_size, with poisoned outputs and workspace.
class AlignTrial {
 public:
  /// `parameters` are the kernel's, resolved. `padding` follows each row of the ids and each table.
  AlignTrial(Runtime runtime, Parameters parameters, Routing routing, int padding = 0);

  const MoeAlignArgs& args() const { return args_; }
  void launch(Stream stream = nullptr) const;

  /// All of it must be exact.
  Verdict verify() const;

 private:
  MoeAlign shape() const;

  Runtime runtime_;
  Parameters parameters_;
  Routing routing_;
  RoutingTensors inputs_;
  RowBuffer sorted_;
  RowBuffer experts_;
  RowBuffer used_;
  DeviceBuffer workspace_;
  MoeAlignArgs args_;
};

/// One use of sorted_gemm.
struct SortedProblem {
  Parameters parameters;  ///< The kernel's.
  Routing routing;
  SortedTables tables;
  /// Whether it reads a row for each pair and applies the routing weights, as a layer's second
  /// GEMM.
  bool is_down = false;
  /// Unused elements after each row of the tokens, the routing weights and the output.
  int row_padding = 0;
  GemmHints hints{};
};

struct TableTensors {
  explicit TableTensors(const SortedTables& tables);

  void put_in(SortedGemmArgs& args) const;

  RowBuffer sorted;
  RowBuffer experts;
  RowBuffer used;
};

/// One run of sorted_gemm on random rows, with a poisoned output.
class SortedTrial {
 public:
  SortedTrial(Runtime runtime, SortedProblem problem, std::uint64_t seed);

  const SortedGemmArgs& args() const { return args_; }
  const ExpertWeights& w() const { return w_; }
  void launch(Stream stream = nullptr) const;

  /// Waits for the GPU.
  ReadBack<Bf16> output() const;

  /// Just the listed rows must be written, and those without an expert be 0. Up to 4096 of the
  /// others are held to compare_gemm().
  Verdict verify() const;

 private:
  Runtime runtime_;
  SortedProblem problem_;
  QuantOutput tokens_;
  std::vector<float> pair_weights_;
  RowBuffer a_;
  ScaleBuffer a_scales_;
  ExpertWeights w_;
  TableTensors tables_;
  RowBuffer topk_weights_;
  RowBuffer out_;
  SortedGemmArgs args_;
};

}  // namespace warpkiln::tools
