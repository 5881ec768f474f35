#include "warpkiln/exchange.hpp"

#include <tuple>

#include "generator/declaration.hpp"
#include "runtime/cuda/device.hpp"
#include "runtime/operators/tensor_check.hpp"
#include "runtime/python/binding/handle_cache.hpp"
#include "runtime/python/binding/operator_function.hpp"

namespace warpkiln::python {
namespace {

class DispatchFunction {
 public:
  explicit DispatchFunction(ffi::PackedArgs options)
      : options_(read_options(schema(), {"SCALE_FORMAT", "SCALE_LAYOUT"}, options)) {}

  /// (x, topk_ids, recv_x, its scales, masked_m, places, num_experts, first_expert, capacity, pdl)
  void operator()(ffi::PackedArgs given) {
    CallReader reader(operation);
    DispatchArgs args{reader.tensor("x", given[0]), reader.tensor("topk_ids", given[1])};
    const DeviceScope scope(reader.gpu());
    const ShapeCheck x(operation, "x", args.x, 2);
    const ShapeCheck ids(operation, "topk_ids", args.topk_ids, 2);
    const bool is_wide = args.topk_ids.dtype != DType::int32;
    const auto& handle = handles_.get({reader.gpu(), x[1], ids[1], is_wide}, [&] {
      const Parameters of_x = with_sizes(schema(), options_, {{"H", x[1]}}, operation, "x", args.x);
      return Dispatch::Handle(runtime_, with_ids(schema(), of_x, operation, args.topk_ids));
    });
    const auto experts = reader.count("num_experts", given[6]);
    const auto capacity = reader.count("capacity", given[8]);
    args.first_expert = reader.count("first_expert", given[7]).value_or(0);
    if (!experts) refuse(operation, "num_experts", "is None, but must be an int");
    args.recv_x = {reader.tensor("recv_x", given[2]), reader.tensor("recv_x.scales", given[3])};
    const ShapeCheck recv_x(operation, "recv_x", args.recv_x.values, 3);
    recv_x.require(recv_x[0] == *experts, "must have a slab for each of num_experts");
    recv_x.require(recv_x[1] == capacity.value_or(recv_x[1]),
                   "must have as many rows as capacity says");
    args.masked_m = reader.tensor("masked_m", given[4]);
    args.places = reader.tensor("places", given[5]);
    args.pdl = reader.pdl(given[9]);
    handle(args, current_stream(reader.gpu()));
  }

 private:
  static constexpr std::string_view operation = DispatchArgs::kernel_name;

  static const Schema& schema() { return find_kernel(operation).schema; }

  Runtime runtime_ = current_runtime();
  Parameters options_;
  HandleCache<std::tuple<int, std::int64_t, std::int64_t, bool>, Dispatch::Handle> handles_;
};

class CombineFunction {
 public:
  explicit CombineFunction(ffi::PackedArgs /*options*/) {}

  /// (y, topk_weights, places, out, pdl)
  void operator()(ffi::PackedArgs given) {
    constexpr std::string_view operation = CombineArgs::kernel_name;
    CallReader reader(operation);
    CombineArgs args{reader.tensor("y", given[0]), reader.tensor("topk_weights", given[1]),
                     reader.tensor("places", given[2])};
    const DeviceScope scope(reader.gpu());
    const ShapeCheck y(operation, "y", args.y, 3);
    const ShapeCheck places(operation, "places", args.places, 2);
    const auto& handle = handles_.get({reader.gpu(), y[2], places[1]}, [&] {
      const Schema& schema = find_kernel(operation).schema;
      const Parameters of_y = with_sizes(schema, {}, {{"H", y[2]}}, operation, "y", args.y);
      return Combine::Handle(runtime_, with_sizes(schema, of_y, {{"TOP_K", places[1]}}, operation,
                                                  "places", args.places));
    });
    args.out = reader.tensor("out", given[3]);
    args.pdl = reader.pdl(given[4]);
    handle(args, current_stream(reader.gpu()));
  }

 private:
  Runtime runtime_ = current_runtime();
  HandleCache<std::tuple<int, std::int64_t, std::int64_t>, Combine::Handle> handles_;
};

const Export dispatch("dispatch", make_operator<DispatchFunction>);
const Export combine("combine", make_operator<CombineFunction>);

}  // namespace
}  // namespace warpkiln::python
