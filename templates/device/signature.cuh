#pragma once

#include "args/signature.hpp"

// The generator ends every source with signature_of() its kernel. NVRTC has no <type_traits>.
namespace warpkiln::device {

template <typename Type>
__host__ __device__ constexpr TypeFacts facts_of() {
  if constexpr (!requires { sizeof(Type); }) {
    return {'o', 0, 1};
  } else if constexpr (__is_enum(Type)) {
    return facts_of<__underlying_type(Type)>();
  } else if constexpr (!__is_class(Type) && requires(Type value) { value * 2; }) {
    const bool is_integer = static_cast<Type>(0.5) == 0 || sizeof(Type) == 1;
    const char integer = static_cast<Type>(-1) < Type{} ? 'i' : 'u';
    return {static_cast<unsigned>(is_integer ? integer : 'f'), sizeof(Type), alignof(Type)};
  } else {
    return {'o', sizeof(Type), alignof(Type)};
  }
}

template <typename Type>
struct Described {
  static __host__ __device__ constexpr ArgumentFacts facts() { return {facts_of<Type>(), {}, 0}; }
};

template <typename Element>
struct Described<Element*> {
  static __host__ __device__ constexpr ArgumentFacts facts() {
    const bool is_writable = requires(Element* pointer, volatile void* plain) { plain = pointer; };
    return {{'p', sizeof(void*), alignof(void*)}, facts_of<Element>(), is_writable};
  }
};

/// Picks the kernel from among the functions of its name.
template <typename... Arguments>
__host__ __device__ auto kernel_pointer(void (*kernel)(Arguments...)) -> decltype(kernel);

template <unsigned Count>
struct Signature {
  SignatureHead head;
  ArgumentFacts arguments[Count + 1];
};

template <typename... Arguments>
__host__ __device__ constexpr Signature<sizeof...(Arguments)> signature_of(void (*)(Arguments...)) {
  return {{WARPKILN_SIGNATURE_MARK, sizeof...(Arguments)}, {Described<Arguments>::facts()...}};
}

}  // namespace warpkiln::device
