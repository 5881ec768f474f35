#pragma once

#include <cstdint>
#include <vector>

#include "tools/workloads/quant_output.hpp"
#include "warpkiln/exchange.hpp"

namespace warpkiln::tools {

/// One use of dispatch or combine.
struct ExchangeProblem {
  Parameters parameters;  ///< Resolved.
  int experts;
  int capacity;
  std::int64_t first_expert;
  std::vector<std::int64_t> ids;  ///< [M, k].
  /// Unused elements after each row of the values.
  int row_padding = 0;

  std::int64_t width() const { return int_of(parameters, "H"); }
  int top_k() const { return int_of(parameters, "TOP_K"); }
  std::int64_t tokens() const { return std::ssize(ids) / top_k(); }
};

/// What dispatch should do, on the CPU.
struct Placement {
  explicit Placement(const ExchangeProblem& problem);

  std::vector<int> counts;
  std::vector<int> places;
  std::vector<std::size_t> row_tokens;  ///< Of the real rows, in the order of the experts.
};

/// One run of dispatch on random tokens, with poisoned outputs.
class DispatchTrial {
 public:
  DispatchTrial(Runtime runtime, const ExchangeProblem& problem, std::uint64_t seed);

  const DispatchArgs& args() const { return args_; }
  void launch(Stream stream = nullptr) const;

  /// All of it must be exact.
  Verdict verify() const;

 private:
  Runtime runtime_;
  ExchangeProblem problem_;
  std::vector<Bf16> tokens_;
  RowBuffer x_;
  RowBuffer ids_;
  RowBuffer q_;
  ScaleBuffer scales_;
  RowBuffer counts_;
  RowBuffer places_;
  DispatchArgs args_;
};

/// One run of combine on random real rows. All other rows, and the weights of dropped slots, are
/// NaN.
class CombineTrial {
 public:
  CombineTrial(Runtime runtime, const ExchangeProblem& problem, std::uint64_t seed);

  const CombineArgs& args() const { return args_; }
  void launch(Stream stream = nullptr) const;

  /// Each value must be a sum in fp32, rounded to bf16.
  Verdict verify() const;

 private:
  Runtime runtime_;
  ExchangeProblem problem_;
  Placement placement_;
  std::vector<Bf16> rows_;
  std::vector<float> slot_weights_;
  RowBuffer y_;
  RowBuffer weights_;
  RowBuffer places_;
  RowBuffer out_;
  CombineArgs args_;
};

}  // namespace warpkiln::tools
