#pragma once

#include <initializer_list>
#include <memory>
#include <string_view>

#include "generator/schema.hpp"
#include "runtime/python/binding/interop.hpp"

// What the operators' functions share. Each is made for some options, and then called with tensors.
namespace warpkiln::python {

/// Strings such as scale_format, as the parameters whose names are the same in capitals.
Parameters read_options(const Schema& schema, std::initializer_list<const char*> names,
                        ffi::PackedArgs values);

/// Adds the parameters that a tensor's shape decides. A refusal names the tensor.
Parameters with_sizes(const Schema& schema, const Parameters& options, const Parameters& sizes,
                      std::string_view operation, std::string_view argument, const Tensor& tensor);

/// Adds TOP_K and ID_TYPE.
Parameters with_ids(const Schema& schema, const Parameters& options, std::string_view operation,
                    const Tensor& topk_ids);

/// The layout that the scales of FP8 rows are meant to have, going by their type and strides.
ScaleLayout layout_of(const Tensor& scales);

/// For an Export. `Function` is made from the options, and called with the arguments.
template <typename Function>
ffi::Any make_operator(ffi::PackedArgs options) {
  return function_of([call = std::make_shared<Function>(options)](ffi::PackedArgs args) {
    (*call)(args);
    return nullptr;
  });
}

}  // namespace warpkiln::python
