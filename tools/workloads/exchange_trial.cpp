#include "tools/workloads/exchange_trial.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>
#include <random>
#include <utility>

#include "generator/format_names.hpp"
#include "runtime/parallel.hpp"
#include "tools/workloads/routed_ids.hpp"

namespace warpkiln::tools {
namespace {

RowBuffer token_rows(const ExchangeProblem& problem) {
  return RowBuffer::allocate(DType::bf16, {problem.tokens(), problem.width()}, problem.row_padding);
}

RowBuffer expert_rows(const ExchangeProblem& problem, DType dtype) {
  return RowBuffer::allocate(dtype, {problem.experts, problem.capacity, problem.width()},
                             problem.row_padding);
}

RowBuffer slots(const ExchangeProblem& problem, DType dtype) {
  return RowBuffer::allocate(dtype, {problem.tokens(), problem.top_k()}, problem.row_padding);
}

}  // namespace

Placement::Placement(const ExchangeProblem& problem) : counts(problem.experts) {
  std::vector<std::vector<std::size_t>> tokens_of(problem.experts);
  const std::size_t top_k = problem.top_k();
  for (std::size_t slot = 0; slot < problem.ids.size(); ++slot) {
    const std::int64_t id = problem.ids[slot];
    if (id < problem.first_expert || id - problem.first_expert >= problem.experts) {
      places.push_back(-1);
      continue;
    }
    const auto expert = static_cast<int>(id - problem.first_expert);
    std::vector<std::size_t>& tokens = tokens_of[expert];
    if (tokens.empty() || tokens.back() != slot / top_k) tokens.push_back(slot / top_k);
    counts[expert] = static_cast<int>(tokens.size());
    places.push_back(expert * problem.capacity + counts[expert] - 1);
  }
  for (const auto& tokens : tokens_of)
    row_tokens.insert(row_tokens.end(), tokens.begin(), tokens.end());
}

DispatchTrial::DispatchTrial(Runtime runtime, const ExchangeProblem& problem, std::uint64_t seed)
    : runtime_(std::move(runtime)),
      problem_(problem),
      tokens_(random_rows(problem.tokens(), problem.width(), seed)),
      x_(token_rows(problem)),
      ids_(upload_ids(problem.ids, problem.top_k(), problem.parameters, problem.row_padding)),
      q_(expert_rows(problem, DType::fp8)),
      scales_(ScaleBuffer::allocate(q_.tensor.shape, scale_layout_of(problem.parameters))),
      counts_(RowBuffer::allocate(DType::int32, {1, problem.experts})),
      places_(slots(problem, DType::int32)),
      args_{x_.tensor,
            ids_.tensor,
            problem.first_expert,
            {q_.tensor, scales_.tensor()},
            Tensor::contiguous(counts_.buffer.data(), DType::int32, {problem.experts}),
            places_.tensor} {
  x_.write(all_rows(problem.tokens()), tokens_.data());
  places_.buffer.fill(0x7f);  // Poison would read as a dropped slot.
}

void DispatchTrial::launch(Stream stream) const {
  Dispatch::Handle(runtime_, problem_.parameters)(args_, stream);
}

Verdict DispatchTrial::verify() const {
  const Placement expected(problem_);
  if (counts_.read<int>(runtime_, all_rows(1)) != ReadBack<int>{expected.counts})
    return {false, "wrong counts"};
  if (places_.read<int>(runtime_, all_rows(problem_.tokens())).values != expected.places) {
    return {false, "wrong places"};
  }
  std::vector<Bf16> rows;
  for (const std::size_t token : expected.row_tokens) {
    const auto row = std::span(tokens_).subspan(token * x_.width(), x_.width());
    rows.insert(rows.end(), row.begin(), row.end());
  }
  return QuantOutput::read(runtime_, q_, scales_, masked_rows(expected.counts, problem_.capacity))
      .compare({false, scale_format_of(problem_.parameters)}, rows, expected.row_tokens.size());
}

CombineTrial::CombineTrial(Runtime runtime, const ExchangeProblem& problem, std::uint64_t seed)
    : runtime_(std::move(runtime)),
      problem_(problem),
      placement_(problem),
      rows_(random_rows(placement_.row_tokens.size(), problem.width(), seed)),
      y_(expert_rows(problem, DType::bf16)),
      weights_(slots(problem, DType::fp32)),
      places_(slots(problem, DType::int32)),
      out_(token_rows(problem)),
      args_{y_.tensor, weights_.tensor, places_.tensor, out_.tensor} {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<float> weight;
  for (const int place : placement_.places)
    slot_weights_.push_back(place < 0 ? NAN : weight(random));
  y_.write(masked_rows(placement_.counts, problem.capacity), rows_.data());
  weights_.write(all_rows(problem.tokens()), slot_weights_.data());
  places_.write(all_rows(problem.tokens()), placement_.places.data());
}

void CombineTrial::launch(Stream stream) const {
  Combine::Handle(runtime_, problem_.parameters)(args_, stream);
}

Verdict CombineTrial::verify() const {
  const ReadBack<Bf16> result = out_.read<Bf16>(runtime_, all_rows(problem_.tokens()));
  std::vector<std::size_t> first_rows(problem_.experts);
  std::exclusive_scan(placement_.counts.begin(), placement_.counts.end(), first_rows.begin(),
                      std::size_t{0});
  const std::size_t width = out_.width();
  const std::size_t top_k = problem_.top_k();
  std::atomic<std::int64_t> wrong = 0;
  parallel_for(problem_.tokens(), default_jobs(), [&](std::size_t token) {
    for (std::size_t i = 0; i < width; ++i) {
      double sum = 0;
      double magnitudes = 0;
      for (std::size_t slot = token * top_k; slot < (token + 1) * top_k; ++slot) {
        const int place = placement_.places[slot];
        if (place < 0) continue;
        const std::size_t row = first_rows[place / problem_.capacity] + place % problem_.capacity;
        const double term = double{slot_weights_[slot]} * from_bf16(rows_[row * width + i]);
        sum += term;
        magnitudes += std::abs(term);
      }
      const double allowed =
          std::abs(sum) / 256 + magnitudes * static_cast<double>(top_k) * 0x1p-23;
      if (!(std::abs(from_bf16(result.values[token * width + i]) - sum) <= allowed)) ++wrong;
    }
  });
  return Verdict{wrong == 0, fmt::format("{} of {} sums off by more than rounding", wrong.load(),
                                         result.values.size())}
      .without_stray(result.stray_bytes);
}

}  // namespace warpkiln::tools
