#include "tools/workloads/gemm_trial.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "generator/format_names.hpp"
#include "runtime/parallel.hpp"
#include "warpkiln/quant.hpp"

namespace warpkiln::tools {
namespace {

/// With fewer, one tie in a group's largest value can move the layer's error by several percent.
constexpr std::size_t groups_for_statistics = 256;

double number_of(Bf16 value) { return from_bf16(value); }
double number_of(double value) { return value; }

/// NaN if either holds one.
template <typename Value>
double relative_error(std::span<const Value> actual, std::span<const double> expected) {
  double errors = 0;
  double squares = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const double error = number_of(actual[i]) - expected[i];
    errors += error * error;
    squares += expected[i] * expected[i];
  }
  return errors == 0 ? 0 : std::sqrt(errors / squares);
}

Verdict compare_gemm(const ReadBack<Bf16>& actual, std::span<const double> expected,
                     std::size_t width) {
  const std::span values(actual.values);
  const double error = relative_error(values, expected);
  double worst_row = 0;
  for (std::size_t start = 0; start < expected.size(); start += width) {
    worst_row = std::max(
        worst_row, relative_error(values.subspan(start, width), expected.subspan(start, width)));
  }
  return Verdict{error <= 0.003 && worst_row <= 0.01,
                 fmt::format("{:.3f}% off, the worst row {:.3f}%", 100 * error, 100 * worst_row)}
      .without_stray(actual.stray_bytes);
}

/// The sums are rounded to bf16 first.
std::vector<float> activate(std::span<const double> gateup, std::size_t d,
                            std::optional<float> limit) {
  std::vector<float> values(gateup.size() / 2);
  const auto rounded = [&](std::size_t index) {
    return to_bf16(static_cast<float>(gateup[index]));
  };
  parallel_for(values.size() / d, default_jobs(), [&](std::size_t row) {
    for (std::size_t i = 0; i < d; ++i) {
      values[row * d + i] =
          reference_activation(rounded(2 * row * d + i), rounded((2 * row + 1) * d + i), limit);
    }
  });
  return values;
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
  std::transform(rows.begin(), rows.end(), values.begin(), [&](Bf16 value) {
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
  if (problem_.kind != GemmKind::layer) return compare_gemm(result, sums, tensors_.out.width());
  Verdict stages = verify_stages(result, sums);
  if (!stages.passed || sums.size() / 2 < groups_for_statistics * group_size) return stages;
  return verify_whole(result, sums);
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
      {{"GEMM 1", compare_gemm(first, gateup, sums.width())},
       {"the activation",
        between.compare({true, format, args.limit}, first.values, total_rows(real_))},
       {"GEMM 2",
        compare_gemm(result, tensors_.weights.back().multiply(real_, between.dequantized()), h)}}};
  for (const auto& [name, verdict] : stages) {
    if (!verdict.passed) return {false, fmt::format("{}: {}", name, verdict.detail)};
  }
  const bool is_same = out.read<Bf16>(runtime_, real_) == result;
  return {is_same, is_same ? "as its three operators" : "differs from its three operators"};
}

Verdict GemmTrial::verify_whole(const ReadBack<Bf16>& result,
                                std::span<const double> gateup) const {
  const ExpertWeights& w2 = tensors_.weights.back();
  const std::vector<float> values = activate(gateup, w2.tensor().values.shape[2], problem_.limit);
  const ScaleFormat format = scale_format_of(problem_.gemms().front());
  const std::vector<double> reference =
      w2.multiply(real_, QuantOutput::of(values, format).dequantized());
  const std::vector<double> unquantized =
      w2.multiply(real_, std::vector<double>(values.begin(), values.end()));
  const double error = relative_error<Bf16>(result.values, reference);
  const double loss = relative_error<Bf16>(result.values, unquantized);
  const double reference_loss = relative_error<double>(reference, unquantized);
  return {error <= 0.025 && loss <= 1.05 * reference_loss,
          fmt::format("{:.2f}% off; {:.2f}% from the unquantised result, the reference {:.2f}%",
                      100 * error, 100 * loss, 100 * reference_loss)};
}

}  // namespace warpkiln::tools
