#include "tools/workloads/fused_trial.hpp"

#include <utility>

#include "generator/arithmetic.hpp"
#include "generator/cross_product.hpp"
#include "generator/format_names.hpp"
#include "generator/kernels/fused_moe.hpp"
#include "tools/workloads/gemm_reference.hpp"
#include "tools/workloads/gemm_tensors.hpp"
#include "tools/workloads/inputs.hpp"
#include "tools/workloads/sorted_trial.hpp"
#include "warpkiln/exchange.hpp"
#include "warpkiln/quant.hpp"

namespace warpkiln::tools {
namespace {

constexpr std::int64_t most_checked_tokens = 256;

}  // namespace

Parameters FusedProblem::layer() const {
  return fused_moe_schema().resolve(merged(part_of(parameters, fused_moe_schema()),
                                           {{"E", routing.experts}, {"TOP_K", routing.top_k}}));
}

std::vector<BuiltinKernel> FusedProblem::kernels() const {
  return with_given_tuning(fused_moe_kernels(layer()), parameters);
}

FusedTrial::FusedTrial(Runtime runtime, FusedProblem problem, std::uint64_t seed)
    : runtime_(std::move(runtime)),
      problem_(std::move(problem)),
      layer_(problem_.layer()),
      h_(int_of(layer_, "H")),
      pair_weights_(routing_weights(problem_.routing, seed)),
      x_(RowBuffer::allocate(DType::bf16, {problem_.routing.tokens(), h_}, problem_.row_padding)),
      x_codes_(RowBuffer::allocate(DType::fp8, x_.tensor.shape, problem_.row_padding)),
      x_scales_(ScaleBuffer::allocate(x_.tensor.shape, scale_layout_of(layer_))),
      w13_(runtime_, {problem_.routing.experts, 2 * FusedExtent::from(layer_).d, h_}, 2 * seed),
      w2_(runtime_, {problem_.routing.experts, h_, FusedExtent::from(layer_).d}, 2 * seed + 1),
      routing_(problem_.routing, layer_, problem_.row_padding),
      topk_weights_(
          upload(DType::fp32, pair_weights_, problem_.routing.top_k, problem_.row_padding)),
      out_(RowBuffer::allocate(DType::bf16, x_.tensor.shape, problem_.row_padding)),
      workspace_(FusedWorkspace::bytes_for(FusedExtent::from(layer_), problem_.routing.tokens())),
      args_{.x = x_.tensor,
            .w13 = w13_.tensor(),
            .w2 = w2_.tensor(),
            .topk_weights = topk_weights_.tensor,
            .topk_ids = routing_.ids.tensor,
            .expert_map = routing_.expert_map(),
            .out = out_.tensor,
            .workspace = bytes_in(workspace_),
            .limit = problem_.limit} {
  if (layer_.at("INPUT") == "fp8") {
    args_.x = x_codes_.tensor;
    args_.x_scales = x_scales_.tensor();
  }
  set_tokens(random_rows(problem_.routing.tokens(), h_, seed));
}

void FusedTrial::set_tokens(const std::vector<Bf16>& tokens) {
  const RealRows all = all_rows(problem_.routing.tokens());
  tokens_ = QuantOutput::of_bf16(tokens, x_scales_.layout == ScaleLayout::packed
                                             ? ScaleFormat::ue8m0
                                             : scale_format_of(layer_));
  x_.write(all, tokens.data());
  x_codes_.write(all, tokens_.codes.data());
  x_scales_.write(all, tokens_.scales);
}

void FusedTrial::launch(Stream stream) const {
  FusedMoeHandle(runtime_, problem_.kernels())(args_, stream);
}

ReadBack<Bf16> FusedTrial::output() const {
  return out_.read<Bf16>(runtime_, all_rows(problem_.routing.tokens()));
}

Verdict FusedTrial::verify() const {
  const Routing& routing = problem_.routing;
  const ReadBack<Bf16> result = output();
  const bool is_sorted =
      !takes_gemv(FusedExtent::from(layer_), routing.tokens(), routing.global_experts());
  if (is_sorted && result != run_separately())
    return {false, "differs from its separate operators"};
  return compare_sample(result, is_sorted).without_stray(result.stray_bytes);
}

/// On the host's tables and quantised tokens.
ReadBack<Bf16> FusedTrial::run_separately() const {
  const Routing& routing = problem_.routing;
  const auto h = static_cast<int>(h_);
  const int d = int_of(layer_, "D");
  const std::int64_t pairs = routing.pairs();
  const auto sums = RowBuffer::allocate(DType::bf16, {pairs, std::int64_t{2} * d});
  const auto q = RowBuffer::allocate(DType::fp8, {pairs, d});
  const auto scales = ScaleBuffer::allocate(q.tensor.shape, ScaleLayout::col_major);
  const auto rows = RowBuffer::allocate(DType::bf16, {pairs, h});
  const auto out = RowBuffer::allocate(DType::bf16, out_.tensor.shape);
  std::vector<int> places(pairs);
  for (int pair = 0; pair < pairs; ++pair) places[pair] = routing.expert_of(pair) < 0 ? -1 : pair;
  const RowBuffer places_on_gpu = upload(DType::int32, places, routing.top_k);

  SortedGemmArgs gemm{.a = {x_codes_.tensor, x_scales_.tensor()},
                      .w = args_.w13,
                      .block_size = 16,
                      .top_k = routing.top_k,
                      .out = sums.tensor};
  const TableTensors tables(SortedTables::of(routing, 16));
  tables.put_in(gemm);
  runtime_.get(SortedGemm{2 * d, h, x_scales_.layout})(gemm);
  runtime_.get(SiluMulQuant{d, scale_format_of(layer_)})(
      {sums.tensor, std::nullopt, q.tensor, scales.tensor(), args_.limit});
  gemm.a = {q.tensor, scales.tensor()};
  gemm.w = args_.w2;
  gemm.top_k = 1;
  gemm.out = rows.tensor;
  runtime_.get(SortedGemm{h, d})(gemm);
  runtime_.get(Combine{h, routing.top_k})(
      {Tensor::contiguous(rows.tensor.data, DType::bf16, {1, pairs, h}), args_.topk_weights,
       places_on_gpu.tensor, out.tensor});
  return out.read<Bf16>(runtime_, all_rows(routing.tokens()));
}

Verdict FusedTrial::compare_sample(const ReadBack<Bf16>& result, bool is_sorted) const {
  const Routing& routing = problem_.routing;
  const std::int64_t step =
      std::max<std::int64_t>(ceil_div(routing.tokens(), most_checked_tokens), 1);
  PairLists lists = routing.lists();
  for (std::vector<int>& list : lists)
    std::erase_if(list, [&](int pair) { return pair / routing.top_k % step != 0; });
  const auto [pairs, real] = flatten(lists);
  if (is_sorted && pairs.size() * int_of(layer_, "D") < groups_for_statistics * group_size)
    return {true, "as its separate operators"};

  const LayerReference of_pairs = LayerReference::of(
      w13_.multiply(real, tokens_.gathered(pairs, h_, routing.top_k).dequantized()), w2_, real,
      problem_.limit, scale_format_of(layer_));
  std::vector<Bf16> actual(ceil_div(routing.tokens(), step) * h_);
  for (std::size_t i = 0; i < actual.size(); ++i)
    actual[i] = result.values[i / h_ * step * h_ + i % h_];
  LayerReference of_tokens{std::vector<double>(actual.size()), std::vector<double>(actual.size())};
  for (std::size_t i = 0; i < of_pairs.quantized.size(); ++i) {
    const int pair = pairs[i / h_];
    const std::size_t at = pair / routing.top_k / step * h_ + i % h_;
    of_tokens.quantized[at] += pair_weights_[pair] * of_pairs.quantized[i];
    of_tokens.unquantized[at] += pair_weights_[pair] * of_pairs.unquantized[i];
  }
  return of_tokens.compare(actual);
}

}  // namespace warpkiln::tools
