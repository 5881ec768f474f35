#include <random>

#include "tests/gpu/attention.hpp"

using namespace warpkiln;
using namespace warpkiln::testing;
using namespace warpkiln::tools;

TEST_CASE("attention is right for each head dim and layout of V", "[sanitize]") {
  for (const int head_dim : {64, 128, 256}) {
    for (const VLayout layout : {VLayout::plain, VLayout::permuted}) {
      const bool is_plain = layout == VLayout::plain;
      const AttentionProblem problem{
          .head_dim = head_dim,
          .heads = 2,
          .kv_heads = 1,
          .queries = is_plain ? std::vector{70, 70} : std::vector{130, 5},
          .keys = is_plain ? std::vector{140, 140} : std::vector{131, 0},
          .is_packed = !is_plain,
          .is_causal = head_dim == 128,
          .v_layout = layout,
          .is_per_tensor = head_dim == 64};
      INFO(describe(problem));
      const AttentionTrial trial(hopper_runtime(), problem, 1);
      trial.quantize();
      AttentionFp8Args args = trial.fp8_args();
      args.options.max_sms = 1;
      hopper_runtime().get(AttentionFp8{head_dim, layout})(args);
      check_passed(trial.verify_quantizer());
      check_passed(trial.verify_from_fp8());
    }
  }
}

TEST_CASE("attention is right for random shapes") {
  std::mt19937 random(7);
  const auto below = [&](int end) { return static_cast<int>(random() % end); };
  const auto length = [&] {
    const std::array lengths{below(4), below(130), 64 * below(9), 128 * below(4) + 1, below(700)};
    return lengths.at(below(lengths.size()));
  };
  for (int round = 0; round < 60; ++round) {
    const int kv_heads = 1 + below(3);
    AttentionProblem problem{.head_dim = 64 << round % 3,
                             .heads = kv_heads * (1 + below(7)),
                             .kv_heads = kv_heads,
                             .is_packed = below(2) == 0,
                             .is_causal = below(3) > 0,
                             .v_layout = below(2) == 0 ? VLayout::plain : VLayout::permuted,
                             .is_per_tensor = below(4) == 0,
                             .centers_keys = below(3) > 0,
                             .rotates = below(3) > 0,
                             .finds_sinks = below(3) > 0,
                             .row_padding = 16 * below(3)};
    for (int sequence = below(5); sequence >= 0; --sequence) {
      const bool is_new = problem.is_packed || problem.queries.empty();
      problem.queries.push_back(is_new ? length() : problem.queries.front());
      problem.keys.push_back(is_new ? length() : problem.keys.front());
    }
    check_attention(problem, round % 6 < 2 ? Parameters{{"BLOCK_SIZE_M", 128}} : Parameters{});
  }
}

TEST_CASE("attention takes thousands of short packed sequences") {
  AttentionProblem problem{
      .head_dim = 64, .heads = 2, .kv_heads = 2, .is_packed = true, .is_causal = true};
  for (int sequence = 0; sequence < 3000; ++sequence) {
    problem.queries.push_back(sequence % 200 < 70 ? 0 : sequence % 5);
    problem.keys.push_back(sequence % 19);
  }
  check_attention(problem);
}

TEST_CASE("rows of attention without keys are 0 with a log-sum-exp of minus infinity") {
  const AttentionResult result =
      check_attention({.queries = {4, 3}, .keys = {2, 0}, .is_packed = true, .is_causal = true});
  for (std::size_t row = 0; row < 7; ++row) {
    const bool has_keys = row == 2 || row == 3;
    const auto first = result.out.begin() + static_cast<std::ptrdiff_t>(row) * 128;
    CHECK((std::count(first, first + 128, 0.0F) == 128) != has_keys);
    CHECK((result.lse[row] == -HUGE_VALF) != has_keys);
  }
  CHECK(check_attention({.queries = {5}, .keys = {0}}).out == std::vector<float>(640));
}

TEST_CASE("attention gives each query the very value of the key that it picks") {
  // Query i matches only key i, so a wrong repack or permutation fetches another key's row.
  constexpr int keys = 256;
  const VLayout layout = GENERATE(VLayout::plain, VLayout::permuted);
  const AttentionTrial trial(hopper_runtime(),
                             {.head_dim = keys,
                              .queries = {keys},
                              .keys = {keys},
                              .v_layout = layout,
                              .centers_keys = false,
                              .rotates = false,
                              .finds_sinks = false},
                             1);
  HostQkv values = trial.inputs();
  for (std::size_t i = 0; i < values[of_q].size(); ++i)
    values[of_q][i] = values[of_k][i] = i / keys == i % keys ? 32 : 0;
  trial.set_inputs(values);
  trial.quantize();
  trial.attend_from_fp8();
  const std::vector<float> expected = trial.fp8().dequantized(trial.problem())[of_v];
  const std::vector<float> out = trial.result().out;
  CHECK(std::equal(out.begin(), out.end(), expected.begin(), [](float actual, float v) {
    return std::abs(actual - v) <= std::abs(v) / 128;
  }));
}

TEST_CASE("the check of attention notices a V in the other layout") {
  const AttentionTrial trial(hopper_runtime(), {.queries = {64}, .keys = {256}}, 1);
  trial.quantize();
  AttentionFp8Args args = trial.fp8_args();
  args.qkv.v_layout = VLayout::plain;
  hopper_runtime().get(AttentionFp8{128, VLayout::plain})(args);
  CHECK_FALSE(trial.verify_from_fp8().passed);
}

TEST_CASE("NaN beyond the end of a sequence does not reach attention") {
  const VLayout layout = GENERATE(VLayout::plain, VLayout::permuted);
  const bool is_packed = GENERATE(false, true);
  const AttentionProblem problem{.heads = 2,
                                 .queries = {101, 101},
                                 .keys = {133, is_packed ? 5 : 133},
                                 .is_packed = is_packed,
                                 .v_layout = layout};
  const AttentionTrial trial(hopper_runtime(), problem, 1);
  trial.quantize();
  HostFp8Qkv fp8 = trial.fp8();
  const std::size_t columns = v_columns_of(problem);
  for_each_v_column(problem, true, [&](int sequence, int key, std::size_t place) {
    for (std::size_t row = 0; key >= problem.keys[sequence] && row < 128; ++row)
      fp8.codes[of_v][place + row * columns] = poison;
  });
  trial.set_fp8(fp8);
  trial.attend_from_fp8();
  check_passed(trial.verify_from_fp8());
}

TEST_CASE("attention is right wherever the sink lies") {
  AttentionProblem problem{.head_dim = 64,
                           .heads = 4,
                           .kv_heads = 2,
                           .is_packed = true,
                           .is_causal = GENERATE(false, true)};
  const std::vector sinks{0, 1, 2, 7, 8, 69, 127, 128, 255, 256, 299};
  problem.queries = problem.keys = std::vector(sinks.size(), 300);
  problem.queries.back() = 400;
  const AttentionTrial trial(hopper_runtime(), problem, 1);
  HostQkv values = trial.inputs();
  for (float& value : values[of_q]) value += 1;
  for (std::size_t i = 0; i < sinks.size(); ++i)
    std::fill_n(&values[of_k][(300 * i + sinks[i]) * 128], 64, 1);
  trial.set_inputs(values);
  trial.quantize();
  trial.attend_from_fp8();
  for (std::size_t i = 0; i < sinks.size(); ++i)
    CHECK(trial.fp8().exact.sink_keys[2 * i] == sinks[i]);
  check_passed(trial.verify_quantizer());
  check_passed(trial.verify_from_fp8());
}

TEST_CASE("a sequence's attention does not depend on the others in its batch") {
  const AttentionProblem alone{
      .heads = 4, .kv_heads = 2, .queries = {200}, .keys = {333}, .is_causal = true};
  const AttentionTrial single(hopper_runtime(), alone, 1);
  single.attend();
  const std::vector<float> expected = single.result().out;

  const AttentionTrial batch(hopper_runtime(),
                             {.heads = 4,
                              .kv_heads = 2,
                              .queries = {7, 200, 5000},
                              .keys = {21, 333, 5000},
                              .is_packed = true,
                              .is_causal = true},
                             2);
  HostQkv values = batch.inputs();
  const HostQkv own = single.inputs();
  for (const QkvIndex part : {of_q, of_k, of_v}) {
    std::fill(values[part].begin(), values[part].end(), NAN);
    std::copy(own[part].begin(), own[part].end(),
              values[part].begin() + batch.problem().starts(part)[1] * alone.heads_of(part) * 128);
  }
  batch.set_inputs(values);
  batch.attend();
  const std::vector<float> out = batch.result().out;
  CHECK(std::equal(expected.begin(), expected.end(), out.begin() + std::ptrdiff_t{7} * 4 * 128));
}

TEST_CASE("attention stays inside its tensors whatever the starts hold", "[sanitize]") {
  const AttentionTrial trial(
      hopper_runtime(),
      {.queries = {40, 40, 40}, .keys = {50, 50, 50}, .is_packed = true, .row_padding = 16}, 1);
  const std::array<int, 4> wild{100, -5, std::numeric_limits<int>::max(), 30};
  const RowBuffer starts = RowBuffer::allocate(DType::int32, {1, 4});
  starts.write(all_rows(1), wild.data());
  AttentionArgs args = trial.args();
  args.packed->cu_seqlens_q.data = args.packed->cu_seqlens_k.data = starts.tensor.data;
  hopper_runtime().get(Attention{128})(args);
  trial.attend();
  check_right(trial);
}
