#include <memory>
#include <random>

#include "generator/cross_product.hpp"
#include "generator/declaration.hpp"
#include "generator/format_names.hpp"
#include "runtime/operators/qkv_call.hpp"
#include "tools/workloads/attention_trial.hpp"
#include "tools/workloads/inputs.hpp"

namespace warpkiln::tools {
namespace {

constexpr int most_tokens = 1 << 20;

std::vector<ParameterSpec> size_inputs() {
  const auto like = [](const std::string& name) {
    return Default{name, [name](const Parameters& inputs) { return inputs.at(name); }};
  };
  const auto filling = [](int total, const std::string& name) {
    return Default{std::to_string(total) + " / " + name, [=](const Parameters& inputs) -> Value {
                     return std::max(total / std::max(int_of(inputs, name), 1), 1);
                   }};
  };
  return {{"QUERIES", "of a sequence", Domain::integers(0, most_tokens), Default::fixed(4096)},
          {"KEYS", "of a sequence", Domain::integers(0, most_tokens), like("QUERIES")},
          {"BATCH", "sequences", Domain::integers(1, 16384), filling(16384, "KEYS")},
          {"HEADS", "query heads", Domain::integers(1, 1024), filling(2048, "HEAD_DIM")},
          {"KV_HEADS", "heads of K and V", Domain::integers(1, 1024), like("HEADS")},
          {"LENGTHS", "ragged: packed, and from none to twice the given ones",
           Domain::one_of({"equal", "ragged"}), Default::fixed("equal")}};
}

std::vector<ParameterSpec> attention_inputs() {
  std::vector<ParameterSpec> inputs = size_inputs();
  inputs.push_back({"MASK", "which keys a query sees", Domain::one_of({"none", "causal"}),
                    Default::fixed("causal")});
  return inputs;
}

std::vector<ParameterSpec> quantizer_inputs() {
  std::vector<ParameterSpec> inputs = size_inputs();
  inputs.push_back({"RECIPE", "default: centred, rotated and with sinks",
                    Domain::one_of({"default", "plain"}), Default::fixed("default")});
  inputs.push_back({"SCALES", "what shares a scale", Domain::one_of({"head", "tensor"}),
                    Default::fixed("head")});
  inputs.push_back(v_layout_parameter());
  return inputs;
}

Schema schema_of(std::string owner, std::string_view kernel) {
  Schema schema = find_kernel(kernel).schema;
  schema.owner = std::move(owner);
  schema.constraints.push_back({"KV_HEADS must divide HEADS", [](const Parameters& inputs) {
                                  return int_of(inputs, "HEADS") % int_of(inputs, "KV_HEADS") == 0;
                                }});
  schema.constraints.push_back(
      {"BATCH x QUERIES and BATCH x KEYS may be at most 2^22", [](const Parameters& inputs) {
         return std::max(int_of(inputs, "QUERIES"), int_of(inputs, "KEYS")) <=
                max_input_rows / int_of(inputs, "BATCH");
       }});
  return schema;
}

bool says(const Parameters& inputs, const std::string& name, const Value& value) {
  return inputs.contains(name) && inputs.at(name) == value;
}

AttentionProblem problem_of(const Parameters& inputs) {
  const std::size_t batch = int_of(inputs, "BATCH");
  AttentionProblem problem{
      .head_dim = int_of(inputs, "HEAD_DIM"),
      .heads = int_of(inputs, "HEADS"),
      .kv_heads = int_of(inputs, "KV_HEADS"),
      .queries = std::vector(batch, int_of(inputs, "QUERIES")),
      .keys = std::vector(batch, int_of(inputs, "KEYS")),
      .is_packed = says(inputs, "LENGTHS", "ragged"),
      .is_causal = says(inputs, "MASK", "causal"),
      .v_layout = says(inputs, "V_LAYOUT", "plain") ? VLayout::plain : VLayout::permuted,
      .is_per_tensor = says(inputs, "SCALES", "tensor"),
      .centers_keys = !says(inputs, "RECIPE", "plain"),
      .rotates = !says(inputs, "RECIPE", "plain"),
      .finds_sinks = !says(inputs, "RECIPE", "plain")};
  // One sequence gives another a share of its tokens, which keeps the sums.
  std::minstd_rand random;
  for (std::size_t giver = 0; problem.is_packed && giver < batch / 2; ++giver) {
    const auto share = static_cast<std::int64_t>(random() % 1000);
    for (std::vector<int>* lengths : {&problem.queries, &problem.keys}) {
      const auto given = static_cast<int>((*lengths)[2 * giver] * share / 1000);
      (*lengths)[2 * giver] -= given;
      (*lengths)[2 * giver + 1] += given;
    }
  }
  return problem;
}

AttentionExtent extent_of(const Parameters& inputs) {
  const auto size = [&](const char* name) { return int_of(inputs, name); };
  return {size("BATCH"),    size("QUERIES"),  size("KEYS"), size("HEADS"),
          size("KV_HEADS"), size("HEAD_DIM"), false};
}

/// For each value of Q, and of K and V.
auto bytes_of(std::int64_t query_bytes, std::int64_t key_bytes) {
  return [=](const Parameters& inputs) {
    const AttentionExtent extent = extent_of(inputs);
    return extent.sequences * extent.head_dim *
           (extent.queries * extent.heads * query_bytes +
            2 * extent.keys * extent.kv_heads * key_bytes);
  };
}

Parameters tuning_in(const Parameters& inputs, const std::string& name) {
  return {{name, inputs.at(name)}};
}

/// `shape_of` gives the operator that parameters name, and `args_of` its arguments in a trial.
template <typename ShapeOf, typename Args>
auto timing_of(ShapeOf shape_of, Args (AttentionTrial::*args_of)() const) {
  return [=](const Runtime& runtime, const Parameters& inputs, int rotations) -> TimingData {
    const auto trials = std::make_shared<std::vector<AttentionTrial>>();
    for (int turn = 0; turn < rotations; ++turn)
      trials->emplace_back(runtime, problem_of(inputs), turn).quantize();
    synchronize();
    return [=](const Parameters& candidate) -> IndexedLaunch {
      return [=, handle = runtime.get(shape_of(candidate))](int index, Stream stream) {
        handle(((*trials)[index % rotations].*args_of)(), stream);
      };
    };
  };
}

QuantizeQkv quantizer_of(const Parameters& inputs) {
  return {int_of(inputs, "HEAD_DIM"), tuning_in(inputs, "CTAS_PER_SM")};
}

AttentionFp8 fp8_operator_of(const Parameters& inputs) {
  return {int_of(inputs, "HEAD_DIM"), v_layout_of(inputs), tuning_in(inputs, "BLOCK_SIZE_M")};
}

Attention operator_of(const Parameters& inputs) {
  return {int_of(inputs, "HEAD_DIM"), tuning_in(inputs, "BLOCK_SIZE_M")};
}

std::vector<Parameters> lookalikes(const Parameters& inputs) {
  return {merged(inputs, {{"LENGTHS", "ragged"}}),
          merged(inputs, {{"QUERIES", int_of(inputs, "QUERIES") * 2 / 3},
                          {"KEYS", int_of(inputs, "KEYS") * 2 / 3}})};
}

/// What the three operators share.
Workload common(Schema schema, std::string_view kernel) {
  return {.schema = std::move(schema),
          .kernel = std::string(kernel),
          .check_axes = {{"HEAD_DIM", {64, 128, 256}},
                         {"LENGTHS", {"equal", "ragged"}},
                         {"QUERIES", {333}},
                         {"BATCH", {3}}},
          .bench_axes = {{"QUERIES", {1024, 4096, 16384}}},
          .tune_axes = {{"QUERIES", {1024, 4096}}},
          .quick_inputs = {{"QUERIES", 333}, {"KEYS", 400}, {"BATCH", 2}},
          .kernels = {},
          .check = {},
          .bytes = {},
          .prepare_timing = {},
          .bucket = {},
          .lookalikes = lookalikes};
}

Workload common_to_attention(std::string name) {
  Workload workload = common(schema_of(std::move(name), AttentionFp8Args::kernel_name),
                             AttentionFp8Args::kernel_name);
  workload.check_axes.push_back({"MASK", {"none", "causal"}});
  workload.bench_axes.push_back(workload.check_axes.back());
  workload.flops = [](const Parameters& inputs) {
    const AttentionProblem problem = problem_of(inputs);
    return 4 * problem.visible_pairs() * problem.heads * problem.head_dim;
  };
  workload.bucket = [](const Parameters& inputs) {
    return AttentionBucket::of(extent_of(inputs), says(inputs, "MASK", "causal")).parameters();
  };
  return workload;
}

}  // namespace

Workload quantize_qkv_workload() {
  Workload workload =
      common(schema_of("quantize_qkv", QuantizeQkvArgs::kernel_name), QuantizeQkvArgs::kernel_name);
  workload.check_axes.push_back({"RECIPE", {"default", "plain"}});
  workload.kernels = [](const Parameters& inputs) -> std::vector<BuiltinKernel> {
    return {{std::string(QuantizeQkvArgs::kernel_name), quantizer_of(inputs).parameters()}};
  };
  workload.check = [](const Runtime& runtime, const Parameters& inputs) {
    const AttentionTrial trial(runtime, problem_of(inputs), 0);
    trial.quantize(quantizer_of(inputs).tuning);
    return trial.verify_quantizer();
  };
  workload.bytes = bytes_of(5, 5);  // Two reads and a write.
  workload.prepare_timing = timing_of(quantizer_of, &AttentionTrial::quantizer_args);
  workload.bucket = [](const Parameters& inputs) {
    return qkv_bucket(extent_of(inputs)).parameters();
  };
  return std::move(workload).with_inputs(quantizer_inputs());
}

Workload attention_fp8_workload() {
  Workload workload = common_to_attention("attention_fp8");
  workload.check_axes.push_back(all_of("V_LAYOUT", v_layout_names));
  workload.kernels = [](const Parameters& inputs) -> std::vector<BuiltinKernel> {
    return {{std::string(AttentionFp8Args::kernel_name), fp8_operator_of(inputs).parameters()}};
  };
  workload.check = [](const Runtime& runtime, const Parameters& inputs) {
    const AttentionTrial trial(runtime, problem_of(inputs), 0);
    trial.quantize();
    trial.attend_from_fp8(fp8_operator_of(inputs).tuning);
    return trial.verify_from_fp8();
  };
  workload.bytes = bytes_of(3, 1);
  workload.prepare_timing = timing_of(fp8_operator_of, &AttentionTrial::fp8_args);
  return std::move(workload).with_inputs(attention_inputs());
}

Workload attention_workload() {
  Workload workload = common_to_attention("attention");
  std::erase_if(workload.schema.parameters,
                [](const ParameterSpec& spec) { return spec.name == "V_LAYOUT"; });
  workload.kernels = [](const Parameters& inputs) { return operator_of(inputs).parameters(); };
  workload.check = [](const Runtime& runtime, const Parameters& inputs) {
    const AttentionTrial trial(runtime, problem_of(inputs), 0);
    trial.attend(operator_of(inputs).tuning);
    return trial.verify();
  };
  workload.bytes = bytes_of(4, 2);
  workload.prepare_timing = timing_of(operator_of, &AttentionTrial::args);
  return std::move(workload).with_inputs(attention_inputs());
}

}  // namespace warpkiln::tools
