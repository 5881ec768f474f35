#include "tools/workloads/sorted_trial.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "generator/arithmetic.hpp"
#include "generator/format_names.hpp"
#include "tools/workloads/gemm_reference.hpp"

namespace warpkiln::tools {
namespace {

constexpr std::int64_t most_checked_pairs = 4096;
constexpr int unlisted = -2;

/// The expert of each pair: -1 if its block has none.
std::vector<int> labels_of(const SortedProblem& problem) {
  const auto& [sorted, experts, used, block_size] = problem.tables;
  std::vector<int> labels(problem.routing.pairs(), unlisted);
  for (int i = 0; i < used && i < std::ssize(sorted); ++i) {
    const int expert = experts[i / block_size];
    if (sorted[i] >= 0 && sorted[i] < std::ssize(labels))
      labels[sorted[i]] = expert >= 0 && expert < problem.routing.experts ? expert : -1;
  }
  return labels;
}

bool is_as_labelled(std::span<const Bf16> row, int label) {
  return std::ranges::all_of(row, [&](Bf16 value) {
    if (label == unlisted) return value == poison * 0x101;
    return label < 0 ? from_bf16(value) == 0 : std::isfinite(from_bf16(value));
  });
}

std::int64_t input_rows(const SortedProblem& problem) {
  return problem.is_down ? problem.routing.pairs() : problem.routing.tokens();
}

}  // namespace

AlignTrial::AlignTrial(Runtime runtime, Parameters parameters, Routing routing, int padding)
    : runtime_(std::move(runtime)),
      parameters_(std::move(parameters)),
      routing_(std::move(routing)),
      inputs_(routing_, parameters_, padding),
      sorted_(RowBuffer::allocate(DType::int32, {1, shape().sorted_length(routing_.tokens())},
                                  padding)),
      experts_(RowBuffer::allocate(DType::int32, {1, sorted_.tensor.shape[1] / shape().block_size},
                                   padding)),
      used_(RowBuffer::allocate(DType::int32, {1, 1}, padding)),
      workspace_(shape().workspace_bytes(routing_.tokens())),
      args_{inputs_.ids.tensor,  inputs_.expert_map(), vector_in(sorted_),
            vector_in(experts_), vector_in(used_),     bytes_in(workspace_)} {}

MoeAlign AlignTrial::shape() const {
  return {routing_.experts, routing_.top_k, int_of(parameters_, "BLOCK_SIZE_M")};
}

void AlignTrial::launch(Stream stream) const {
  MoeAlign::Handle(runtime_, parameters_)(args_, stream);
}

Verdict AlignTrial::verify() const {
  SortedTables expected = SortedTables::of(routing_, shape().block_size);
  expected.sorted_token_ids.resize(sorted_.width(), static_cast<int>(routing_.pairs()));
  expected.expert_ids.resize(experts_.width(), -1);
  const auto holds = [&](const RowBuffer& table, const std::vector<int>& values) {
    return table.read<int>(runtime_, all_rows(values.empty() ? 0 : 1)) == ReadBack<int>{values};
  };
  if (!holds(used_, {expected.num_padded})) return {false, "num_padded differs"};
  if (!holds(experts_, expected.expert_ids)) return {false, "expert_ids differs"};
  if (!holds(sorted_, expected.sorted_token_ids)) return {false, "sorted_token_ids differs"};
  return {true, "exact"};
}

TableTensors::TableTensors(const SortedTables& tables)
    : sorted(upload_vector(tables.sorted_token_ids)),
      experts(upload_vector(tables.expert_ids)),
      used(upload_vector({tables.num_padded})) {}

void TableTensors::put_in(SortedGemmArgs& args) const {
  args.sorted_token_ids = vector_in(sorted);
  args.expert_ids = vector_in(experts);
  args.num_padded = vector_in(used);
}

SortedTrial::SortedTrial(Runtime runtime, SortedProblem problem, std::uint64_t seed)
    : runtime_(std::move(runtime)),
      problem_(std::move(problem)),
      pair_weights_(routing_weights(problem_.routing, seed)),
      a_(RowBuffer::allocate(DType::fp8, {input_rows(problem_), int_of(problem_.parameters, "K")},
                             problem_.row_padding)),
      a_scales_(ScaleBuffer::allocate(
          a_.tensor.shape,
          scale_layout_of(SortedGemm::Handle::kernel_template().resolve(problem_.parameters)))),
      w_(runtime_, {problem_.routing.experts, int_of(problem_.parameters, "N"), a_.tensor.shape[1]},
         seed),
      tables_(problem_.tables),
      topk_weights_(
          upload(DType::fp32, pair_weights_, problem_.routing.top_k, problem_.row_padding)),
      out_(RowBuffer::allocate(DType::bf16,
                               {problem_.routing.pairs(), int_of(problem_.parameters, "N")},
                               problem_.row_padding)),
      args_{.a = {a_.tensor, a_scales_.tensor()},
            .w = w_.tensor(),
            .block_size = problem_.tables.block_size,
            .top_k = problem_.is_down ? 1 : problem_.routing.top_k,
            .out = out_.tensor,
            .hints = problem_.hints} {
  const std::int64_t rows = input_rows(problem_);
  tokens_ = QuantOutput::of_bf16(
      random_rows(rows, a_.width(), seed),
      a_scales_.layout == ScaleLayout::packed ? ScaleFormat::ue8m0 : ScaleFormat::fp32);
  a_.write(all_rows(rows), tokens_.codes.data());
  a_scales_.write(all_rows(rows), tokens_.scales);
  tables_.put_in(args_);
  if (problem_.is_down) args_.topk_weights = topk_weights_.tensor;
}

void SortedTrial::launch(Stream stream) const {
  SortedGemm::Handle(runtime_, problem_.parameters)(args_, stream);
}

ReadBack<Bf16> SortedTrial::output() const {
  return out_.read<Bf16>(runtime_, all_rows(problem_.routing.pairs()));
}

Verdict SortedTrial::verify() const {
  const ReadBack<Bf16> result = output();
  const std::size_t n = out_.width();
  const std::vector<int> labels = labels_of(problem_);
  // Odd, so that it meets every slot of an even k.
  const std::int64_t step = ceil_div(std::ssize(labels), most_checked_pairs) | 1;
  PairLists checked(problem_.routing.experts);
  for (int pair = 0; pair < std::ssize(labels); ++pair) {
    if (!is_as_labelled(std::span(result.values).subspan(pair * n, n), labels[pair]))
      return {false, fmt::format("the row of pair {} is not as the tables say", pair)};
    if (labels[pair] >= 0 && pair % step == 0) checked[labels[pair]].push_back(pair);
  }

  const auto [pairs, real] = flatten(checked);
  std::vector<double> expected =
      w_.multiply(real, tokens_.gathered(pairs, a_.width(), args_.top_k).dequantized());
  std::vector<Bf16> actual(expected.size());
  for (std::size_t i = 0; i < expected.size(); ++i) {
    actual[i] = result.values[pairs[i / n] * n + i % n];
    if (problem_.is_down) expected[i] *= pair_weights_[pairs[i / n]];
  }
  return compare_gemm(actual, expected, n).without_stray(result.stray_bytes);
}

}  // namespace warpkiln::tools
