#include "runtime/python/binding/operator_function.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "generator/cross_product.hpp"
#include "runtime/operators/tensor_check.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln::python {

Parameters read_options(const Schema& schema, std::initializer_list<const char*> names,
                        ffi::PackedArgs values) {
  Parameters options;
  for (const char* name : names) {
    const ffi::AnyView value = values[static_cast<int>(options.size())];
    try {
      const auto text = value.try_cast<std::string>();
      if (!text) throw InvalidArgument(fmt::format("is {}, but must be a str", describe(value)));
      options.emplace(name, std::string_view(*text));
      schema.resolve(options);
    } catch (const InvalidArgument& error) {
      std::string keyword = name;
      std::ranges::transform(keyword, keyword.begin(), ::tolower);
      throw InvalidArgument(fmt::format("bad {}: {}", keyword, error.what()));
    }
  }
  return options;
}

Parameters with_sizes(const Schema& schema, const Parameters& options, const Parameters& sizes,
                      std::string_view operation, std::string_view argument, const Tensor& tensor) {
  Parameters parameters = merged(options, sizes);
  try {
    schema.resolve(parameters);
  } catch (const InvalidArgument& error) {
    ShapeCheck(operation, argument, tensor, tensor.shape.size())
        .refuse_shape(fmt::format("that is refused by {}", error.what()));
  }
  return parameters;
}

Parameters with_ids(const Schema& schema, const Parameters& options, std::string_view operation,
                    const Tensor& topk_ids) {
  const Parameters sizes{{"TOP_K", topk_ids.shape[1]},
                         {"ID_TYPE", topk_ids.dtype == DType::int32 ? "int32" : "int64"}};
  return with_sizes(schema, options, sizes, operation, "topk_ids", topk_ids);
}

ScaleLayout layout_of(const Tensor& scales) {
  if (scales.dtype == DType::int32) return ScaleLayout::packed;
  const std::size_t rank = scales.shape.size();
  const bool has_columns = rank < 2 || scales.shape[rank - 2] <= 1 || scales.strides[rank - 2] == 1;
  return has_columns ? ScaleLayout::col_major : ScaleLayout::row_major;
}

}  // namespace warpkiln::python
