#include "generator/kernels/moe_align.hpp"

#include <algorithm>

#include "generator/arithmetic.hpp"
#include "generator/declaration.hpp"

namespace warpkiln {
namespace {

/// Up to here, every CTA counts all the pairs sooner than a launch before it would.
constexpr std::int64_t most_pairs_at_once = 8192;
/// What every GPU from sm_89 on gives a CTA.
constexpr std::int64_t most_shared_bytes = std::int64_t{96} * 1024;

std::int64_t shared_bytes(std::int64_t experts, std::int64_t warps) {
  return (warps + device::align_extra_rows) * experts * std::int64_t{sizeof(unsigned)};
}

/// Each CTA reads the counts of all.
std::int64_t most_counting_ctas(std::int64_t pairs) {
  return pairs <= most_pairs_at_once ? 0 : std::min<std::int64_t>(ceil_div(pairs, 256), 128);
}

Default default_warps() {
  return {"16, or 8 or 4 where E leaves no room", [](const Parameters& parameters) -> Value {
            int warps = 16;
            while (shared_bytes(int_of(parameters, "E"), warps) > most_shared_bytes) warps /= 2;
            return warps;
          }};
}

}  // namespace

KernelDeclaration declare_moe_align() {
  return {
      .summary = "the pairs of tokens and experts, sorted by expert and padded to blocks",
      .schema = {.owner = "moe_align",
                 .parameters = {experts_parameter(),
                                top_k_parameter(8),
                                {"BLOCK_SIZE_M", "pairs in a block",
                                 Domain::integers(1, max_block_size), Default::fixed(64)},
                                id_type_parameter(),
                                {"OUTPUT", "the sorted layout's tables, or what fused_moe needs",
                                 Domain::one_of({"tables", "layer"}), Default::fixed("tables")},
                                {"WARPS", "warps in a CTA", Domain::integers(1, 16),
                                 default_warps()}},
                 .constraints = {{"(WARPS + 2) x E may be at most 24576",
                                  [](const Parameters& parameters) {
                                    return shared_bytes(int_of(parameters, "E"),
                                                        int_of(parameters, "WARPS")) <=
                                           most_shared_bytes;
                                  }}},
                 .normalise =
                     [](Parameters& parameters) {
                       if (parameters.at("OUTPUT") == "layer") parameters.at("BLOCK_SIZE_M") = 1;
                     }},
      .space = {{"WARPS", {2, 4, 8, 12, 16}}},
      .revision = 1};
}

AlignConfig AlignConfig::from(const Parameters& resolved) {
  return {int_of(resolved, "E"), int_of(resolved, "TOP_K"), int_of(resolved, "BLOCK_SIZE_M"),
          has_wide_ids_in(resolved), int_of(resolved, "WARPS")};
}

AlignGeometry align_geometry(const AlignConfig& config, std::int64_t pairs,
                             std::int64_t table_length) {
  const std::int64_t counting_ctas = most_counting_ctas(pairs);
  const std::int64_t thread_pairs =
      counting_ctas == 0 ? 1 : ceil_div(pairs, counting_ctas * config.threads());
  // A few pairs can have a lot of padding.
  const std::int64_t padding_ctas = std::clamp<std::int64_t>(table_length / 1024, 1, 16);
  const std::int64_t grid =
      std::max(ceil_div(pairs, thread_pairs * config.threads()), padding_ctas);
  return {{static_cast<unsigned>(grid), config.threads(),
           static_cast<unsigned>(shared_bytes(config.experts, config.warps))},
          static_cast<unsigned>(32 * thread_pairs),
          counting_ctas > 0};
}

std::int64_t align_workspace_bytes(std::int64_t pairs, std::int64_t experts) {
  return most_counting_ctas(pairs) * experts * std::int64_t{sizeof(unsigned)};
}

std::int64_t align_length(std::int64_t pairs, std::int64_t experts, std::int64_t block_rows) {
  return (pairs + std::min(pairs, experts) * (block_rows - 1)) / block_rows * block_rows;
}

}  // namespace warpkiln
