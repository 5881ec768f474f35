#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "generator/schema.hpp"
#include "tools/workloads/real_rows.hpp"

// topk_ids, and what the sorted layout makes of them, on the host.
namespace warpkiln::tools {

/// The pairs of each expert.
using PairLists = std::vector<std::vector<int>>;

/// The lists end to end, and how long each is.
std::pair<std::vector<int>, RealRows> flatten(const PairLists& lists);

struct Routing {
  std::vector<std::int64_t> ids;  ///< [M, k].
  int top_k;
  int experts;                    ///< Local ones.
  std::vector<int> expert_map{};  ///< Empty for none.

  /// From ROWS, TOP_K and ROUTING. With `ranks`, a map keeps one in that many of the global
  /// experts.
  static Routing of(const Parameters& inputs, int global_experts, int experts, int ranks);

  std::int64_t pairs() const { return std::ssize(ids); }
  std::int64_t tokens() const { return pairs() / top_k; }
  int global_experts() const {
    return expert_map.empty() ? experts : static_cast<int>(expert_map.size());
  }

  /// -1 if the pair is dropped.
  int expert_of(std::size_t pair) const;

  PairLists lists() const;
  std::int64_t active_experts() const;
  std::int64_t kept_pairs() const { return std::ssize(flatten(lists()).first); }

  /// The same load on other experts. Successive turns share as few as they can.
  Routing rotated(int turn) const;
};

struct SortedTables {
  static SortedTables of(const Routing& routing, int block_size);

  std::vector<int> sorted_token_ids;
  std::vector<int> expert_ids;
  int num_padded;
  int block_size;
};

/// A matrix on the GPU, with `padding` unused elements after each row.
template <typename Value>
RowBuffer upload(DType dtype, const std::vector<Value>& values, std::int64_t width,
                 int padding = 0) {
  const std::int64_t rows = width == 0 ? 1 : std::ssize(values) / width;
  RowBuffer matrix = RowBuffer::allocate(dtype, {rows, width}, padding);
  if (!values.empty()) matrix.write(all_rows(rows), values.data());
  return matrix;
}

/// The only row of a matrix.
inline Tensor vector_in(const RowBuffer& row) {
  return Tensor::contiguous(row.tensor.data, row.tensor.dtype, {row.tensor.shape[1]});
}

inline RowBuffer upload_vector(const std::vector<int>& values) {
  return upload(DType::int32, values, std::ssize(values));
}

/// In the ID_TYPE of `parameters`.
RowBuffer upload_ids(const std::vector<std::int64_t>& ids, int top_k, const Parameters& parameters,
                     int padding);

/// A routing on the GPU.
struct RoutingTensors {
  RoutingTensors(const Routing& routing, const Parameters& parameters, int padding = 0);

  std::optional<Tensor> expert_map() const;

  RowBuffer ids;
  RowBuffer map;
};

/// Random, and NaN for the pairs that are dropped.
std::vector<float> routing_weights(const Routing& routing, std::uint64_t seed);

}  // namespace warpkiln::tools
