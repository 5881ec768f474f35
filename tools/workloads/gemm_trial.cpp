#include "tools/workloads/gemm_trial.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "generator/format_names.hpp"
#include "tools/workloads/gemm_reference.hpp"
#include "warpkiln/quant.hpp"

namespace warpkiln::tools {
namespace {

Verdict compare_rows(const ReadBack<Bf16>& actual, std::span<const double> expected,
                     std::size_t width) {
  return compare_gemm(actual.values, expected, width).without_stray(actual.stray_bytes);
}

}  // namespace

GemmTrial::GemmTrial(Runtime runtime, const GemmProblem& problem, const std::vector<int>& counts,
                     std::uint64_t seed)
    : runtime_(std::move(runtime)),
      problem_(problem),
      tensors_(runtime_, problem, seed),
      real_(problem.real_rows(counts)) {
  const std::vector<Bf16> rows = random_rows(total_rows(real_), tensors_.tokens.width(), seed);
  std::vector<float> values(rows.size());
  std::ranges::transform(rows, values.begin(), [&](Bf16 value) {
    return problem.is_positive ? std::abs(from_bf16(value)) : from_bf16(value);
  });
  const auto format = problem.parameters.find("SCALE_FORMAT");
  const bool is_ue8m0 =
      tensors_.token_scales.layout == ScaleLayout::packed ||
      (format != problem.parameters.end() && format->second == name_of(ScaleFormat::ue8m0));
  set_tokens(QuantOutput::of(values, is_ue8m0 ? ScaleFormat::ue8m0 : ScaleFormat::fp32));
  tensors_.write_counts(counts);
}

void GemmTrial::set_tokens(QuantOutput tokens) {
  tokens_ = std::move(tokens);
  tensors_.tokens.write(real_, tokens_.codes.data());
  tensors_.token_scales.write(real_, tokens_.scales);
}

void GemmTrial::launch(Stream stream) const {
  get_operator(runtime_, problem_)(tensors_.args, stream);
}

ReadBack<Bf16> GemmTrial::output() const { return tensors_.out.read<Bf16>(runtime_, real_); }

Verdict GemmTrial::verify() const {
  const ReadBack<Bf16> result = output();
  const std::vector<double> sums = tensors_.weights.front().multiply(real_, tokens_.dequantized());
  if (problem_.kind != GemmKind::layer) return compare_rows(result, sums, tensors_.out.width());
  Verdict stages = verify_stages(result, sums);
  if (!stages.passed || sums.size() / 2 < groups_for_statistics * group_size) return stages;
  return LayerReference::of(sums, tensors_.weights.back(), real_, problem_.limit,
                            scale_format_of(problem_.gemms().front()))
      .compare(result.values);
}

Verdict GemmTrial::verify_stages(const ReadBack<Bf16>& result,
                                 std::span<const double> gateup) const {
  const MaskedMoeArgs& args = tensors_.args;
  const auto h = static_cast<int>(tensors_.out.width());
  const auto d = static_cast<int>(args.w2.values.shape[2]);
  const ScaleFormat format = scale_format_of(problem_.gemms().front());
  const auto sums = RowBuffer::allocate(DType::bf16, problem_.rows_of(std::int64_t{2} * d));
  const auto q = RowBuffer::allocate(DType::fp8, problem_.rows_of(d));
  const auto scales = ScaleBuffer::allocate(q.tensor.shape, ScaleLayout::col_major);
  const auto out = RowBuffer::allocate(DType::bf16, problem_.rows_of(h));
  runtime_.get(MaskedGemm{2 * d, h, tensors_.token_scales.layout})(
      {args.recv_x, args.w13, args.masked_m, sums.tensor});
  runtime_.get(SiluMulQuant{d, format})(
      {sums.tensor, args.masked_m, q.tensor, scales.tensor(), args.limit});
  runtime_.get(MaskedGemm{h, d})({{q.tensor, scales.tensor()}, args.w2, args.masked_m, out.tensor});

  const ReadBack<Bf16> first = sums.read<Bf16>(runtime_, real_);
  const QuantOutput between = QuantOutput::read(runtime_, q, scales, real_);
  const std::array<std::pair<const char*, Verdict>, 3> stages{
      {{"GEMM 1", compare_rows(first, gateup, sums.width())},
       {"the activation",
        between.compare({true, format, args.limit}, first.values, total_rows(real_))},
       {"GEMM 2",
        compare_rows(result, tensors_.weights.back().multiply(real_, between.dequantized()), h)}}};
  for (const auto& [name, verdict] : stages) {
    if (!verdict.passed) return {false, fmt::format("{}: {}", name, verdict.detail)};
  }
  const bool is_same = out.read<Bf16>(runtime_, real_) == result;
  return {is_same, is_same ? "as its three operators" : "differs from its three operators"};
}

}  // namespace warpkiln::tools
