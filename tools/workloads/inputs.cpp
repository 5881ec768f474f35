#include "tools/workloads/inputs.hpp"

#include "generator/arithmetic.hpp"
#include "generator/bucket.hpp"
#include "generator/cross_product.hpp"
#include "generator/kernels/grouped_gemm.hpp"
#include "tools/workloads/routing.hpp"

namespace warpkiln::tools {

ParameterSpec rows_input(const std::string& summary) {
  return {"ROWS", summary, Domain::integers(0, max_input_rows), Default::fixed(384)};
}

ParameterSpec routing_input() {
  return {"ROUTING", "how rows fall on experts (Zipf: exponent 1.2)",
          Domain::one_of({"even", "zipf"}), Default::fixed("even")};
}

ParameterSpec experts_input(std::int64_t most) {
  return {"E", "experts", Domain::integers(1, most), Default::fixed(64)};
}

ParameterSpec capacity_input() {
  return {"T", "rows that an expert can hold", Domain::integers(1, max_input_rows),
          Default::fixed(4096)};
}

ParameterSpec limit_input() {
  const Domain limits{"a number, 0 or more", [](const Value& value) {
                        const auto* integer = std::get_if<std::int64_t>(&value.variant());
                        const auto* real = std::get_if<double>(&value.variant());
                        return (integer != nullptr && *integer >= 0) ||
                               (real != nullptr && *real >= 0);
                      }};
  return {"LIMIT", "the clamp; 0 for none", limits, Default::fixed(10)};
}

ParameterSpec ranks_input() {
  return {"RANKS", "GPUs that share the experts; an expert_map drops the picks of the others",
          Domain::integers(1, 1024), Default::fixed(1)};
}

std::vector<Parameters> token_lookalikes(const Parameters& inputs) {
  const std::int64_t most = TokenBucket::of(int_of(inputs, "ROWS")).tokens;
  return {merged(inputs, {{"ROUTING", "zipf"}}), merged(inputs, {{"ROWS", most / 2 + 1}}),
          merged(inputs, {{"ROWS", most}})};
}

std::vector<Parameters> routing_lookalikes(const Parameters& inputs) {
  return {merged(inputs, {{"ROUTING", "even"}}), merged(inputs, {{"ROUTING", "zipf"}})};
}

Parameters routed_bucket(const Parameters& inputs, int ranks) {
  const std::int64_t experts = int_of(inputs, "E");
  const std::int64_t pairs = std::int64_t{int_of(inputs, "ROWS")} * int_of(inputs, "TOP_K");
  return GemmBucket::of({experts, pairs, ceil_div(pairs, experts * ranks)}).parameters();
}

Constraint rows_must_fit() {
  return {"ROWS must be at most E x T", [](const Parameters& inputs) {
            const std::int64_t experts = int_of(inputs, "E");
            return inputs.at("ROUTING") == "plain" ||
                   int_of(inputs, "ROWS") <= experts * int_of(inputs, "T");
          }};
}

double skew_of(const Parameters& inputs) { return inputs.at("ROUTING") == "zipf" ? 1.2 : 0; }

std::vector<int> counts_of(const Parameters& inputs, std::uint64_t seed) {
  if (inputs.at("ROUTING") == "plain") return {};
  return route_rows(int_of(inputs, "E"), int_of(inputs, "T"), int_of(inputs, "ROWS"),
                    skew_of(inputs), seed);
}

std::optional<float> limit_of(const Parameters& inputs) {
  const double limit = inputs.contains("LIMIT") ? std::stod(inputs.at("LIMIT").text()) : 0;
  return limit > 0 ? std::optional(static_cast<float>(limit)) : std::nullopt;
}

Axis all_of(const std::string& name, std::span<const std::string_view> identifiers) {
  return {name, {identifiers.begin(), identifiers.end()}};
}

Parameters part_of(const Parameters& parameters, const Schema& schema) {
  Parameters part;
  for (const ParameterSpec& spec : schema.parameters) {
    if (const auto found = parameters.find(spec.name); found != parameters.end())
      part.insert(*found);
  }
  return part;
}

}  // namespace warpkiln::tools
