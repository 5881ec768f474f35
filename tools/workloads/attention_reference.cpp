#include "tools/workloads/attention_reference.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "runtime/parallel.hpp"

namespace warpkiln::tools {
namespace {

constexpr double bf16_rounding = 0x1p-8;

struct Row {
  int sequence;
  int head;
  int query;
};

struct RowErrors {
  double error = 0;  ///< Squared, as are the next two.
  double norm = 0;
  /// What independent errors of 100% in the weights would do to the row.
  double sensitivity = 0;
  double of_weights_in_lse = 0;

  double unexplained() const {
    const double rest = std::sqrt(error) - bf16_rounding * std::sqrt(norm);
    return rest < 0 ? 0 : rest;
  }
};

int keys_seen(const AttentionProblem& problem, int sequence, int query) {
  const int keys = problem.keys[sequence];
  return problem.is_causal ? std::max(keys - problem.queries[sequence] + query + 1, 0) : keys;
}

/// Evenly spread over the sequences, queries and heads.
std::vector<Row> sample_rows(const AttentionProblem& problem) {
  const std::vector<int> starts = problem.starts(of_q);
  const std::int64_t all = std::int64_t{starts.back()} * problem.heads;
  const std::int64_t row_work =
      problem.visible_pairs() * problem.head_dim / std::max(starts.back(), 1);
  const std::int64_t wanted = std::clamp<std::int64_t>((1 << 27) / (row_work + 1), 1024, 16384);
  std::int64_t step = std::max<std::int64_t>(all / wanted, 1);
  while (std::gcd(step, 2 * problem.heads) > 1) --step;
  std::vector<Row> rows;
  for (std::int64_t number = all - 1; number >= 0; number -= step) {
    const auto token = static_cast<int>(number / problem.heads);
    const auto sequence =
        static_cast<int>(std::ranges::upper_bound(starts, token) - starts.begin() - 1);
    rows.push_back({sequence, static_cast<int>(number % problem.heads), token - starts[sequence]});
  }
  return rows;
}

struct Reference {
  const AttentionProblem& problem;
  const HostQkv& inputs;
  const ExactTerms& exact;
  const AttentionResult& result;
  std::vector<int> query_starts = problem.starts(of_q);
  std::vector<int> key_starts = problem.starts(of_k);

  RowErrors compare(const Row& row) const {
    const std::size_t d = problem.head_dim;
    const double scale = 1 / std::sqrt(problem.head_dim);
    const std::size_t place =
        (static_cast<std::size_t>(query_starts[row.sequence] + row.query) * problem.heads +
         row.head) *
        d;
    const std::size_t index =
        problem.per_row_index(query_starts, row.sequence, row.head, row.query);
    const int kv_head = row.head / (problem.heads / problem.kv_heads);
    const int sink =
        exact.sink_keys.empty() ? -1 : exact.sink_keys[row.sequence * problem.kv_heads + kv_head];
    const auto of_key = [&](QkvIndex part, std::size_t key) {
      return &inputs[part][((key_starts[row.sequence] + key) * problem.kv_heads + kv_head) * d];
    };

    std::vector<double> weights(keys_seen(problem, row.sequence, row.query));
    double top = -HUGE_VAL;
    for (std::size_t key = 0; key < weights.size(); ++key) {
      const float* k = of_key(of_k, key);
      for (std::size_t i = 0; i < d; ++i) weights[key] += scale * inputs[of_q][place + i] * k[i];
      if (std::cmp_equal(key, sink)) weights[key] = scale * exact.sink_scores[index];
      top = std::max(top, weights[key]);
    }
    double sum = 0;
    for (double& weight : weights) sum += weight = std::exp(weight - top);
    std::vector<double> out(d);
    for (std::size_t key = 0; key < weights.size(); ++key) {
      weights[key] /= sum;
      const float* v = of_key(of_v, key);
      for (std::size_t i = 0; i < d; ++i) out[i] += weights[key] * v[i];
    }

    RowErrors errors;
    double concentration = 0;
    for (std::size_t key = 0; key < weights.size(); ++key) {
      const float* v = of_key(of_v, key);
      double distance = 0;
      for (std::size_t i = 0; i < d; ++i) distance += (v[i] - out[i]) * (v[i] - out[i]);
      errors.sensitivity += weights[key] * weights[key] * distance;
      concentration += weights[key] * weights[key];
    }
    for (std::size_t i = 0; i < d; ++i) {
      errors.error += std::pow(result.out[place + i] - out[i], 2);
      errors.norm += out[i] * out[i];
    }

    const double lse = top + std::log(sum) +
                       (exact.score_offsets.empty() ? 0 : scale * exact.score_offsets[index]);
    // wgmma's sums keep about 13 bits, which shows in a large logit.
    const double rest = result.lse[index] == lse
                            ? 0
                            : std::abs(result.lse[index] - lse) - 0x1p-10 * (1 + std::abs(top)) -
                                  0x1p-22 * std::abs(lse);
    errors.of_weights_in_lse = rest <= 0 ? 0 : rest / std::sqrt(concentration);
    return errors;
  }
};

double quotient(double part, double whole) { return part == 0 ? 0 : part / whole; }

void keep_worst(double& worst, double value) {
  if (value > worst || std::isnan(value)) worst = value;
}

}  // namespace

std::vector<int> AttentionProblem::starts(QkvIndex part) const {
  const std::vector<int>& lengths = part == of_q ? queries : keys;
  std::vector<int> sums(lengths.size() + 1);
  std::partial_sum(lengths.begin(), lengths.end(), sums.begin() + 1);
  return sums;
}

std::int64_t AttentionProblem::visible_pairs() const {
  std::int64_t pairs = 0;
  for (int sequence = 0; sequence < sequences(); ++sequence) {
    for (int query = 0; query < queries[sequence]; ++query)
      pairs += keys_seen(*this, sequence, query);
  }
  return pairs;
}

std::size_t AttentionProblem::per_row_index(std::span<const int> query_starts, int sequence,
                                            int head, int row) const {
  const std::size_t first = query_starts[sequence];
  if (is_packed) return static_cast<std::size_t>(head) * query_starts.back() + first + row;
  return first * heads + static_cast<std::size_t>(head) * queries[sequence] + row;
}

AttentionErrors AttentionErrors::of(const AttentionProblem& problem, const HostQkv& inputs,
                                    const ExactTerms& exact, const AttentionResult& result) {
  const std::vector<Row> rows = sample_rows(problem);
  const Reference reference{problem, inputs, exact, result};
  std::vector<RowErrors> of_rows(rows.size());
  parallel_for(rows.size(), default_jobs(),
               [&](std::size_t i) { of_rows[i] = reference.compare(rows[i]); });

  AttentionErrors errors{.rows = std::ssize(rows)};
  RowErrors sums;
  for (const RowErrors& row : of_rows) {
    sums.error += row.error;
    sums.norm += row.norm;
    sums.sensitivity += row.sensitivity;
    keep_worst(errors.of_weights_in_worst_row,
               quotient(row.unexplained(), std::sqrt(row.sensitivity)));
    keep_worst(errors.of_weights_in_worst_lse, row.of_weights_in_lse);
  }
  errors.relative = std::sqrt(quotient(sums.error, sums.norm));
  errors.of_weights = quotient(sums.unexplained(), std::sqrt(sums.sensitivity));
  if (std::ranges::any_of(result.out, [](float value) { return std::isnan(value); }))
    errors.relative = errors.of_weights = NAN;
  return errors;
}

/// A weight is off by 3% in the root mean square, and by 9% at most.
Verdict AttentionErrors::as_from_fp8() const {
  const double limit = rows < 64 ? 0.09 : 0.035;
  return {of_weights <= limit && of_weights_in_worst_row <= 0.09 && of_weights_in_worst_lse <= 0.18,
          fmt::format(
              "{:.2f}% off, as if P were off by {:.1f}% (worst row {:.1f}%, log-sum-exp {:.1f}%)",
              100 * relative, 100 * of_weights, 100 * of_weights_in_worst_row,
              100 * of_weights_in_worst_lse)};
}

}  // namespace warpkiln::tools
