#include "tools/workloads/attention_trial.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tools/gpu/probes.hpp"

namespace warpkiln::tools {
namespace {

constexpr double most_relative_error = 0.056;

RowBuffer rows_of(const AttentionProblem& problem, QkvIndex part, DType dtype) {
  return RowBuffer::allocate(dtype,
                             {problem.tokens(part) * problem.heads_of(part), problem.head_dim},
                             problem.row_padding);
}

std::int64_t batch_of(const AttentionProblem& problem) {
  return problem.is_packed ? 1 : problem.sequences();
}

RowBuffer per_row_of(const AttentionProblem& problem) {
  const std::int64_t batch = batch_of(problem);
  return RowBuffer::allocate(DType::fp32, {batch * problem.heads, problem.tokens(of_q) / batch},
                             problem.row_padding);
}

RealRows whole(const RowBuffer& rows) {
  const Dims& shape = rows.tensor.shape;
  if (shape.size() == 2) return all_rows(rows.width() == 0 ? 0 : shape[0]);
  return masked_rows(std::vector(shape[0], static_cast<int>(shape[1])), static_cast<int>(shape[1]));
}

std::vector<float> floats_of(const std::vector<Bf16>& values) {
  std::vector<float> floats(values.size());
  std::ranges::transform(values, floats.begin(), from_bf16);
  return floats;
}

}  // namespace

AttentionTrial::AttentionTrial(Runtime runtime, AttentionProblem problem, std::uint64_t seed)
    : runtime_(std::move(runtime)),
      problem_(std::move(problem)),
      offsets_(per_row_of(problem_)),
      sink_keys_(RowBuffer::allocate(DType::int32, {problem_.sequences(), problem_.kv_heads},
                                     problem_.row_padding)),
      sink_scores_(per_row_of(problem_)),
      sink_values_(RowBuffer::allocate(DType::bf16,
                                       {problem_.sequences(), problem_.kv_heads, problem_.head_dim},
                                       problem_.row_padding)),
      out_(rows_of(problem_, of_q, DType::bf16)),
      lse_(per_row_of(problem_)),
      workspace_(Attention{problem_.head_dim}.workspace_bytes(
          {problem_.sequences(), problem_.tokens(of_q), problem_.tokens(of_k), problem_.heads,
           problem_.kv_heads})) {
  const Dims transposed{batch_of(problem_) * problem_.kv_heads * problem_.head_dim,
                        v_columns_of(problem_)};
  const Dims scales =
      problem_.is_per_tensor ? Dims{1, 1} : Dims{problem_.sequences(), problem_.kv_heads};
  for (const QkvIndex part : {of_q, of_k, of_v}) {
    fill_normal(runtime_, inputs_.emplace_back(rows_of(problem_, part, DType::bf16)).buffer,
                3 * seed + part);
    codes_.push_back(part == of_v
                         ? RowBuffer::allocate(DType::fp8, transposed, problem_.row_padding)
                         : rows_of(problem_, part, DType::fp8));
    scales_.push_back(RowBuffer::allocate(DType::fp32, scales, problem_.row_padding));
  }
  for (const QkvIndex part : {of_q, of_k}) {
    starts_.emplace_back(RowBuffer::allocate(DType::int32, {1, problem_.sequences() + 1}))
        .write(all_rows(1), problem_.starts(part).data());
  }
}

Tensor AttentionTrial::split(const RowBuffer& rows, std::vector<std::int64_t> leading) const {
  if (!problem_.is_packed) leading.insert(leading.begin(), problem_.sequences());
  leading.push_back(rows.tensor.strides[0]);
  Tensor tensor = Tensor::contiguous(rows.tensor.data, rows.tensor.dtype, Dims(leading));
  tensor.shape[leading.size() - 1] = rows.tensor.shape[1];
  return tensor;
}

Tensor AttentionTrial::by_head(const RowBuffer& rows, QkvIndex part) const {
  return split(rows, {problem_.tokens(part) / batch_of(problem_), problem_.heads_of(part)});
}

Fp8Qkv AttentionTrial::fp8_tensors() const {
  return {{by_head(codes_[of_q], of_q), scales_[of_q].tensor},
          {by_head(codes_[of_k], of_k), scales_[of_k].tensor},
          {split(codes_[of_v], {problem_.kv_heads, problem_.head_dim}), scales_[of_v].tensor},
          problem_.v_layout,
          split(offsets_, {problem_.heads}),
          problem_.finds_sinks
              ? std::optional(Sinks{sink_keys_.tensor, split(sink_scores_, {problem_.heads}),
                                    sink_values_.tensor})
              : std::nullopt};
}

std::optional<PackedSequences> AttentionTrial::packed() const {
  if (!problem_.is_packed) return std::nullopt;
  const auto starts = [&](QkvIndex part) {
    return Tensor::contiguous(starts_[part].tensor.data, DType::int32, {problem_.sequences() + 1});
  };
  return {{starts(of_q), starts(of_k)}};
}

QuantizeQkvArgs AttentionTrial::quantizer_args() const {
  const AttentionArgs all = args();
  return {all.q,
          all.k,
          all.v,
          all.packed,
          fp8_tensors(),
          all.workspace,
          problem_.centers_keys,
          problem_.rotates};
}

AttentionFp8Args AttentionTrial::fp8_args() const {
  const AttentionArgs all = args();
  return {fp8_tensors(), all.packed, all.out, all.lse, all.workspace, all.options};
}

AttentionArgs AttentionTrial::args() const {
  return {by_head(inputs_[of_q], of_q), by_head(inputs_[of_k], of_k),
          by_head(inputs_[of_v], of_v), packed(),
          by_head(out_, of_q),          split(lse_, {problem_.heads}),
          bytes_in(workspace_),         {.causal = problem_.is_causal}};
}

void AttentionTrial::quantize(const Parameters& tuning) const {
  runtime_.get(QuantizeQkv{problem_.head_dim, tuning})(quantizer_args());
}

void AttentionTrial::attend_from_fp8(const Parameters& tuning) const {
  runtime_.get(AttentionFp8{problem_.head_dim, problem_.v_layout, tuning})(fp8_args());
}

void AttentionTrial::attend(const Parameters& tuning) const {
  runtime_.get(Attention{problem_.head_dim, tuning})(args());
}

HostQkv AttentionTrial::inputs() const {
  HostQkv values;
  for (const QkvIndex part : {of_q, of_k, of_v})
    values[part] = floats_of(inputs_[part].read<Bf16>(runtime_, whole(inputs_[part])).values);
  return values;
}

void AttentionTrial::set_inputs(const HostQkv& values) const {
  for (const QkvIndex part : {of_q, of_k, of_v}) {
    std::vector<Bf16> rounded(values[part].size());
    std::transform(values[part].begin(), values[part].end(), rounded.begin(), to_bf16);
    inputs_[part].write(whole(inputs_[part]), rounded.data());
  }
}

HostFp8Qkv AttentionTrial::fp8() const {
  HostFp8Qkv values;
  for (const QkvIndex part : {of_q, of_k, of_v}) {
    values.codes[part] = codes_[part].read<Fp8>(runtime_, whole(codes_[part])).values;
    values.scales[part] = scales_[part].read<float>(runtime_, whole(scales_[part])).values;
  }
  values.exact.score_offsets = offsets_.read<float>(runtime_, whole(offsets_)).values;
  if (!problem_.finds_sinks) return values;
  values.exact.sink_keys = sink_keys_.read<int>(runtime_, whole(sink_keys_)).values;
  values.exact.sink_scores = sink_scores_.read<float>(runtime_, whole(sink_scores_)).values;
  values.sink_values = sink_values_.read<Bf16>(runtime_, whole(sink_values_)).values;
  return values;
}

void AttentionTrial::set_fp8(const HostFp8Qkv& values) const {
  for (const QkvIndex part : {of_q, of_k, of_v}) {
    codes_[part].write(whole(codes_[part]), values.codes[part].data());
    scales_[part].write(whole(scales_[part]), values.scales[part].data());
  }
}

AttentionResult AttentionTrial::result() const {
  return {floats_of(out_.read<Bf16>(runtime_, whole(out_)).values),
          lse_.read<float>(runtime_, whole(lse_)).values};
}

void AttentionTrial::poison_result() const {
  out_.buffer.fill(poison);
  lse_.buffer.fill(poison);
}

/// Only padded rows have bytes that could be stray.
std::int64_t AttentionTrial::stray_bytes() const {
  if (problem_.row_padding == 0) return 0;
  std::int64_t stray = out_.read<Bf16>(runtime_, whole(out_)).stray_bytes;
  for (const RowBuffer& codes : codes_)
    stray += codes.read<Fp8>(runtime_, whole(codes)).stray_bytes;
  for (const RowBuffer& floats :
       {scales_[of_q], scales_[of_k], scales_[of_v], offsets_, sink_scores_, lse_})
    stray += floats.read<float>(runtime_, whole(floats)).stray_bytes;
  return stray;
}

Verdict AttentionTrial::verify_quantizer() const {
  return fp8().compare(problem_, inputs()).without_stray(stray_bytes());
}

Verdict AttentionTrial::verify_from_fp8() const {
  const HostFp8Qkv given = fp8();
  return AttentionErrors::of(problem_, given.dequantized(problem_), given.exact, result())
      .as_from_fp8()
      .without_stray(stray_bytes());
}

AttentionErrors AttentionTrial::errors() const {
  return AttentionErrors::of(problem_, inputs(), {}, result());
}

Verdict AttentionTrial::verify() const {
  const AttentionResult together = result();
  const AttentionErrors found = errors();
  const std::int64_t stray = stray_bytes();
  poison_result();
  quantize();
  attend_from_fp8();
  if (result() != together) return {false, "differs from its separate operators"};
  for (const Verdict& apart : {verify_quantizer(), verify_from_fp8()}) {
    if (!apart.passed) return apart;
  }
  // A head's rows share much of their error.
  const bool has_statistics = found.rows >= 1024 && problem_.sequences() * problem_.kv_heads >= 16;
  return Verdict{!has_statistics || found.relative <= most_relative_error,
                 fmt::format("{:.2f}% off", 100 * found.relative)}
      .without_stray(stray);
}

}  // namespace warpkiln::tools
