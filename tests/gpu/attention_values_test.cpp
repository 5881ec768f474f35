#include <functional>

#include "tests/gpu/attention.hpp"

using namespace warpkiln;
using namespace warpkiln::testing;
using namespace warpkiln::tools;

namespace {

constexpr std::size_t d = 128;

/// Attention from bf16 on one head, whose N(0, 1) inputs `edit` changes first.
AttentionTrial attend_edited(int queries, int keys, const std::function<void(HostQkv&)>& edit) {
  AttentionTrial trial(hopper_runtime(), {.queries = {queries}, .keys = {keys}}, 1);
  HostQkv values = trial.inputs();
  edit(values);
  trial.set_inputs(values);
  trial.attend();
  return trial;
}

void add_to(std::vector<float>& values, float amount) {
  for (float& value : values) value += amount;
}

void set_channel(std::vector<float>& values, std::size_t channel, float value) {
  for (std::size_t i = channel; i < values.size(); i += d) values[i] = value;
}

/// The queries give one key about that logit. With a value of 0, as a sink's nearly is, the result
/// is all the other keys'.
HostQkv with_sink(HostQkv values, float logit, std::size_t key, bool has_value) {
  add_to(values[of_v], 1);
  for (std::size_t i = 0; i < values[of_q].size(); ++i) values[of_q][i] += i % 2 == 0 ? 1 : 0;
  for (std::size_t i = 0; i < d; ++i)
    values[of_k][key * d + i] = i % 2 == 0 ? logit * std::sqrt(128.0F) / 64 : 0;
  if (!has_value) std::fill_n(&values[of_v][key * d], d, 0);
  return values;
}

}  // namespace

TEST_CASE("attention from bf16 is within 5.6% on normal inputs") {
  const int head_dim = GENERATE(64, 128, 256);
  const bool is_causal = GENERATE(false, true);
  const AttentionTrial trial(hopper_runtime(),
                             {.head_dim = head_dim,
                              .heads = 8,
                              .kv_heads = 8,
                              .queries = {1024, 1024},
                              .keys = {1024, 1024},
                              .is_causal = is_causal},
                             1);
  trial.attend();
  CHECK(trial.errors().relative <= 0.056);
  check_right(trial);
}

TEST_CASE("attention over 131072 values of one is one") {
  const auto ones = [](HostQkv& values) { std::fill(values[of_v].begin(), values[of_v].end(), 1); };
  const std::vector<float> out = attend_edited(64, 131072, ones).result().out;
  CHECK(std::ranges::all_of(out, [](float value) { return std::abs(value - 1) <= 0.01; }));
}

TEST_CASE("attention over 16384 values with a mean of one is within 1%") {
  CHECK(attend_edited(256, 16384, [](HostQkv& values) { add_to(values[of_v], 1); })
            .errors()
            .relative < 0.01);
}

TEST_CASE("attention keeps the weak keys beside a sink") {
  const std::size_t key = GENERATE(0, 5000, 16383);
  const auto error_with = [&](float logit, bool has_value) {
    return attend_edited(
               64, 16384,
               [&](HostQkv& values) { values = with_sink(values, logit, key, has_value); })
        .errors()
        .relative;
  };
  for (const bool has_value : {false, true}) {
    CHECK(error_with(10, has_value) < 0.01);
    CHECK(error_with(13, has_value) < 0.01);
  }
}

TEST_CASE("attention keeps the weak keys beside a sink that is left in FP8") {
  const AttentionTrial trial(hopper_runtime(),
                             {.queries = {64}, .keys = {16384}, .finds_sinks = false}, 1);
  trial.set_inputs(with_sink(trial.inputs(), 13, GENERATE(0, 16383), false));
  trial.quantize();
  trial.attend_from_fp8();
  const HostFp8Qkv fp8 = trial.fp8();
  CHECK(AttentionErrors::of(trial.problem(), fp8.dequantized(trial.problem()), fp8.exact,
                            trial.result())
            .relative < 0.03);
}

TEST_CASE("attention with every logit below -50000 is an ordinary softmax") {
  // The quantiser takes the offset out of the keys.
  const AttentionTrial centred = attend_edited(256, 1000, [](HostQkv& values) {
    set_channel(values[of_q], 0, 8);
    set_channel(values[of_k], 0, -0x1p17F);
  });
  CHECK(centred.result().lse.front() < -50000);
  centred.poison_result();
  centred.quantize();
  centred.attend_from_fp8();
  check_passed(centred.verify_from_fp8());

  // From FP8, with products that wgmma's 13 bits hold: logits of -92682, and 11 or 23 less.
  const AttentionTrial plain(hopper_runtime(),
                             {.queries = {64},
                              .keys = {300},
                              .centers_keys = false,
                              .rotates = false,
                              .finds_sinks = false},
                             1);
  plain.quantize();
  HostFp8Qkv fp8 = plain.fp8();
  for (const QkvIndex part : {of_q, of_k}) {
    fp8.scales[part] = {4};
    for (std::size_t i = 0; i < fp8.codes[part].size(); ++i) {
      const std::array<float, 3> channels{part == of_q ? 256.0F : -256.0F,
                                          part == of_q ? 8 : -static_cast<float>(i / d % 3), 0};
      fp8.codes[part][i] = to_fp8(channels.at(std::min<std::size_t>(i % d, 2)));
    }
  }
  plain.set_fp8(fp8);
  plain.attend_from_fp8();
  CHECK(plain.result().lse.front() < -50000);
  CHECK(AttentionErrors::of(plain.problem(), fp8.dequantized(plain.problem()), {}, plain.result())
            .relative < 0.01);
}

TEST_CASE("attention finds the largest of logits that are all negative") {
  const AttentionTrial trial(
      hopper_runtime(), {.queries = {200}, .keys = {500}, .is_causal = true, .centers_keys = false},
      1);
  HostQkv values = trial.inputs();
  set_channel(values[of_q], 0, 16);
  for (std::size_t key = 0; key < 500; ++key)
    values[of_k][key * d] = -5 - static_cast<float>(key % 23);
  trial.set_inputs(values);
  trial.quantize();
  trial.attend_from_fp8();
  check_passed(trial.verify_from_fp8());
}

TEST_CASE("attention of a Q of zeros is the mean of V") {
  const AttentionTrial trial = attend_edited(64, 1000, [](HostQkv& values) {
    std::fill(values[of_q].begin(), values[of_q].end(), 0);
    add_to(values[of_v], 1);
  });
  CHECK(trial.errors().relative < 0.005);

  trial.quantize();
  HostFp8Qkv fp8 = trial.fp8();
  fp8.scales[of_q] = {0};
  trial.set_fp8(fp8);
  trial.attend_from_fp8();
  CHECK(trial.errors().relative < 0.005);
}

TEST_CASE("the default recipe takes biased keys and outlying channels") {
  const auto biased = [](HostQkv& values) {
    for (std::size_t i = 0; i < values[of_k].size(); ++i)
      values[of_k][i] += static_cast<float>(i % d % 9) - 4;
  };
  const AttentionErrors errors = attend_edited(512, 512, biased).errors();
  CHECK(errors.relative < 0.06);
  CHECK(errors.of_weights_in_worst_lse < 1);

  const auto outlying = [](HostQkv& values) {
    for (const QkvIndex part : {of_q, of_k}) {
      for (std::size_t i = 5; i < values[part].size(); i += d) values[part][i] *= 8;
    }
  };
  const AttentionTrial trial = attend_edited(512, 512, outlying);
  const double rotated = trial.errors().relative;
  QuantizeQkvArgs args = trial.quantizer_args();
  args.rotate = false;
  hopper_runtime().get(QuantizeQkv{128})(args);
  trial.attend_from_fp8();
  CHECK(rotated < trial.errors().relative / 2);
}

TEST_CASE("huge logits give the value of the best key") {
  const AttentionTrial trial = attend_edited(128, 300, [](HostQkv& values) {
    for (float& value : values[of_k]) value *= 300;
    std::copy_n(values[of_k].begin(), values[of_q].size(), values[of_q].begin());
  });
  CHECK(trial.result().lse.front() > 500000);
  CHECK(trial.errors().relative < 0.03);
}

TEST_CASE("a NaN in a key reaches the rows of attention that see it") {
  const AttentionTrial trial(
      hopper_runtime(), {.queries = {64}, .keys = {64}, .is_causal = true, .finds_sinks = false},
      1);
  trial.quantize();
  const std::size_t key = GENERATE(5, 21);
  HostFp8Qkv fp8 = trial.fp8();
  fp8.codes[of_k][key * d] = poison;
  trial.set_fp8(fp8);
  trial.attend_from_fp8();
  const std::vector<float> out = trial.result().out;
  for (std::size_t row = 0; row < 64; ++row) CHECK(std::isnan(out[row * d]) == (row >= key));
}
