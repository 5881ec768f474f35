#include "tools/workloads/qkv_reference.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "args/qkv_args.hpp"
#include "generator/arithmetic.hpp"

namespace warpkiln::tools {
namespace {

constexpr std::array<int, 16> permuted_keys{0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15};
/// Rotating a row by the definition takes d x d steps.
constexpr std::size_t most_steps = 1 << 25;

std::size_t scale_index(const AttentionProblem& problem, QkvIndex part, std::size_t sequence,
                        std::size_t head) {
  if (problem.is_per_tensor) return 0;
  return sequence * problem.kv_heads + head / (problem.heads_of(part) / problem.kv_heads);
}

/// Calls visit(row, sequence, token of the sequence, head) for each row of [tokens, heads, d].
template <typename Visit>
void for_each_row(const AttentionProblem& problem, QkvIndex part, Visit visit) {
  std::size_t row = 0;
  for (int sequence = 0; sequence < problem.sequences(); ++sequence) {
    for (int token = 0; token < (part == of_q ? problem.queries : problem.keys)[sequence];
         ++token) {
      for (int head = 0; head < problem.heads_of(part); ++head) visit(row++, sequence, token, head);
    }
  }
}

std::vector<double> rotated(const std::vector<double>& row) {
  std::vector<double> result(row.size());
  const double factor = 1 / std::sqrt(row.size());
  for (unsigned i = 0; i < row.size(); ++i) {
    for (unsigned j = 0; j < row.size(); ++j) {
      const bool is_negative =
          (std::popcount(i & j) % 2 == 1) != device::is_negated_before_rotation(row.size(), j);
      result[i] += (is_negative ? -factor : factor) * row[j];
    }
  }
  return result;
}

class Comparison {
 public:
  Comparison(const AttentionProblem& problem, const HostQkv& inputs, const HostFp8Qkv& actual)
      : problem_(problem),
        inputs_(inputs),
        actual_(actual),
        d_(problem.head_dim),
        means_(problem.sequences() * problem.kv_heads * d_) {
    if (!problem.centers_keys) return;
    for_each_row(problem, of_k, [&](std::size_t row, int sequence, int, int head) {
      for (std::size_t i = 0; i < d_; ++i)
        means_[mean_place(sequence, head) + i] +=
            double{inputs[of_k][row * d_ + i]} / problem.keys[sequence];
    });
  }

  std::int64_t wrong_values(QkvIndex part, const std::vector<float>& values) const {
    std::int64_t wrong = 0;
    const std::size_t step = values.size() * d_ / most_steps | 1;
    for_each_row(problem_, part, [&](std::size_t row, int sequence, int, int head) {
      if (row % step != 0) return;
      std::vector<double> expected(d_);
      for (std::size_t i = 0; i < d_; ++i) expected[i] = centred(part, row, sequence, head, i);
      if (is_rotated(part)) expected = rotated(expected);
      const double scale = actual_.scales[part][scale_index(problem_, part, sequence, head)];
      for (std::size_t i = 0; i < d_; ++i) {
        const double nearest = scale * from_fp8(to_fp8(static_cast<float>(expected[i] / scale)));
        // The slack is for ties, which fp32 may break the other way.
        const double allowed = std::abs(nearest - expected[i]) + 2e-4 * scale;
        if (!(std::abs(values[row * d_ + i] - expected[i]) <= allowed &&
              std::abs(expected[i]) <= 448.01 * scale))
          ++wrong;
      }
    });
    return wrong;
  }

  /// A rotated head's scale may be up to sqrt(d) times the plain one.
  std::int64_t wrong_scales(QkvIndex part) const {
    std::vector<double> largest(actual_.scales[part].size(), 1e-10);
    for_each_row(problem_, part, [&](std::size_t row, int sequence, int, int head) {
      double& own = largest[scale_index(problem_, part, sequence, head)];
      for (std::size_t i = 0; i < d_; ++i)
        own = std::max(own, std::abs(centred(part, row, sequence, head, i)));
    });
    const double range = (is_rotated(part) ? std::sqrt(d_) : 1) * (1 + 1e-5);
    std::int64_t wrong = 0;
    for (std::size_t i = 0; i < largest.size(); ++i) {
      const double ratio = actual_.scales[part][i] * 448 / largest[i];
      if (!(ratio <= range && ratio >= 1 / range)) ++wrong;
    }
    return wrong;
  }

  /// Of the products of each query with a vector of its sequence and KV head.
  std::int64_t wrong_products(const std::vector<float>& actual,
                              const std::vector<double>& vectors) const {
    const std::vector<int> starts = problem_.starts(of_q);
    std::int64_t wrong = 0;
    for_each_row(problem_, of_q, [&](std::size_t row, int sequence, int token, int head) {
      const double* vector = &vectors[mean_place(sequence, head / group())];
      double product = 0;
      double magnitude = 1;
      for (std::size_t i = 0; i < d_; ++i) {
        product += inputs_[of_q][row * d_ + i] * vector[i];
        magnitude += std::abs(inputs_[of_q][row * d_ + i] * vector[i]);
      }
      if (!(std::abs(actual[problem_.per_row_index(starts, sequence, head, token)] - product) <=
            1e-5 * magnitude))
        ++wrong;
    });
    return wrong;
  }

  std::int64_t wrong_offsets() const { return wrong_products(actual_.exact.score_offsets, means_); }

  std::int64_t wrong_sinks() const {
    std::vector<double> mean_queries(means_.size());
    for_each_row(problem_, of_q, [&](std::size_t row, int sequence, int, int head) {
      for (std::size_t i = 0; i < d_; ++i)
        mean_queries[mean_place(sequence, head / group()) + i] +=
            double{inputs_[of_q][row * d_ + i]} / problem_.queries[sequence] / group();
    });
    const std::vector<int>& chosen = actual_.exact.sink_keys;
    std::vector<double> best(chosen.size(), -HUGE_VAL);
    std::vector<double> of_chosen = best;
    std::vector<double> sinks(means_.size());
    std::int64_t wrong = 0;
    for_each_row(problem_, of_k, [&](std::size_t row, int sequence, int key, int head) {
      const std::size_t place = mean_place(sequence, head);
      double logit = key == 0 ? device::first_key_lead : 0;
      for (std::size_t i = 0; i < d_; ++i)
        logit += mean_queries[place + i] * centred(of_k, row, sequence, head, i) / std::sqrt(d_);
      best[place / d_] = std::max(best[place / d_], logit);
      if (key != chosen[place / d_]) return;
      of_chosen[place / d_] = logit;
      for (std::size_t i = 0; i < d_; ++i) {
        sinks[place + i] = centred(of_k, row, sequence, head, i);
        if (from_bf16(actual_.sink_values[place + i]) != inputs_[of_v][row * d_ + i]) ++wrong;
      }
    });
    for (std::size_t i = 0; i < best.size(); ++i) wrong += of_chosen[i] >= best[i] - 1e-3 ? 0 : 1;
    return wrong + wrong_products(actual_.exact.sink_scores, sinks);
  }

  std::int64_t wrong_padding() const {
    const std::size_t columns = v_columns_of(problem_);
    std::int64_t wrong = 0;
    for_each_v_column(problem_, true, [&](int sequence, int key, std::size_t place) {
      if (key < problem_.keys[sequence]) return;
      for (std::size_t row = 0; row < problem_.kv_heads * d_; ++row)
        wrong += actual_.codes[of_v][place + row * columns] == 0 ? 0 : 1;
    });
    return wrong;
  }

 private:
  std::size_t mean_place(std::size_t sequence, std::size_t kv_head) const {
    return (sequence * problem_.kv_heads + kv_head) * d_;
  }

  int group() const { return problem_.heads / problem_.kv_heads; }

  bool is_rotated(QkvIndex part) const { return problem_.rotates && part != of_v; }

  double centred(QkvIndex part, std::size_t row, int sequence, int head, std::size_t i) const {
    return inputs_[part][row * d_ + i] -
           (part == of_k ? means_[mean_place(sequence, head) + i] : 0);
  }

  const AttentionProblem& problem_;
  const HostQkv& inputs_;
  const HostFp8Qkv& actual_;
  std::size_t d_;
  std::vector<double> means_;
};

}  // namespace

std::int64_t v_columns_of(const AttentionProblem& problem) {
  return problem.is_packed ? (problem.tokens(of_k) / 16 + problem.sequences()) * 16
                           : round_up(problem.keys.at(0), 16);
}

void for_each_v_column(const AttentionProblem& problem, bool with_padding,
                       const std::function<void(int, int, std::size_t)>& visit) {
  const std::vector<int> starts = problem.starts(of_k);
  const std::size_t slab = v_columns_of(problem) * problem.kv_heads * problem.head_dim;
  for (int sequence = 0; sequence < problem.sequences(); ++sequence) {
    const std::size_t first = problem.is_packed
                                  ? static_cast<std::size_t>(starts[sequence] / 16 + sequence) * 16
                                  : sequence * slab;
    for (int column = 0; column < round_up(problem.keys[sequence], 16); ++column) {
      const int key = problem.v_layout == VLayout::plain
                          ? column
                          : column / 16 * 16 + permuted_keys.at(column % 16);
      if (with_padding || key < problem.keys[sequence]) visit(sequence, key, first + column);
    }
  }
}

HostQkv HostFp8Qkv::dequantized(const AttentionProblem& problem) const {
  std::array<float, 256> value_of{};
  for (std::size_t code = 0; code < value_of.size(); ++code) value_of[code] = from_fp8(code);
  const std::size_t d = problem.head_dim;
  HostQkv values;
  for (const QkvIndex part : {of_q, of_k}) {
    values[part].resize(codes[part].size());
    for_each_row(problem, part, [&](std::size_t row, int sequence, int, int head) {
      const float scale = scales[part][scale_index(problem, part, sequence, head)];
      for (std::size_t i = row * d; i < (row + 1) * d; ++i)
        values[part][i] = scale * value_of[codes[part][i]];
    });
  }
  values[of_v].resize(codes[of_k].size());
  const std::vector<int> starts = problem.starts(of_k);
  const std::size_t columns = v_columns_of(problem);
  const std::size_t rows = problem.kv_heads * d;
  for_each_v_column(problem, false, [&](int sequence, int key, std::size_t place) {
    float* token = &values[of_v][(starts[sequence] + key) * rows];
    for (std::size_t row = 0; row < rows; ++row)
      token[row] = scales[of_v][scale_index(problem, of_v, sequence, row / d)] *
                   value_of[codes[of_v][place + row * columns]];
  });
  for (std::size_t i = 0; i < sink_values.size(); ++i) {
    const int key = exact.sink_keys[i / d];
    if (key >= 0)
      values[of_v][(starts[i / rows] + key) * rows + i % rows] = from_bf16(sink_values[i]);
  }
  return values;
}

Verdict HostFp8Qkv::compare(const AttentionProblem& problem, const HostQkv& inputs) const {
  const Comparison comparison(problem, inputs, *this);
  const HostQkv values = HostFp8Qkv{codes, scales, {}, {}}.dequantized(problem);
  std::int64_t wrong_values = comparison.wrong_padding();
  std::int64_t wrong_scales = 0;
  for (const QkvIndex part : {of_q, of_k, of_v}) {
    wrong_values += comparison.wrong_values(part, values[part]);
    wrong_scales += comparison.wrong_scales(part);
  }
  const std::int64_t wrong_terms =
      comparison.wrong_offsets() + (problem.finds_sinks ? comparison.wrong_sinks() : 0);
  if (wrong_values + wrong_scales + wrong_terms == 0) return {true, "the nearest codes"};
  return {false, fmt::format("{} wrong codes, {} scales and {} exact terms", wrong_values,
                             wrong_scales, wrong_terms)};
}

}  // namespace warpkiln::tools
