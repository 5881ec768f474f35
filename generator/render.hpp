#pragma once

#include <span>
#include <string>

#include "generator/embedded.hpp"
#include "warpkiln/template.hpp"

namespace warpkiln {

/// One self-contained translation unit: the parameters as constexpr definitions, the `headers`
/// that the template reaches, then the template. #line keeps each file's own name and numbering.
std::string render(const Template& kernel, const Parameters& resolved,
                   std::span<const EmbeddedFile> headers = embedded_templates());

}  // namespace warpkiln
