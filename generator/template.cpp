#include "warpkiln/template.hpp"

#include "generator/declaration.hpp"
#include "generator/embedded.hpp"
#include "generator/identifier.hpp"

namespace warpkiln {

Template::Template(std::string name, std::string source, const KernelDeclaration* declaration)
    : name_(std::move(name)), source_(std::move(source)), declaration_(declaration) {}

Template Template::builtin(std::string_view name) {
  const KernelDeclaration& declaration = find_kernel(name);
  const EmbeddedFile* file = find_embedded(embedded_templates(), declaration.name() + ".cu");
  return {declaration.name(), std::string(file->text), &declaration};
}

Template Template::from_source(std::string name, std::string source) {
  require_identifier(name, "a kernel name");
  return {std::move(name), std::move(source), nullptr};
}

Parameters Template::resolve(const Parameters& given) const {
  if (declaration_ != nullptr) return declaration_->schema.resolve(given);
  for (const auto& [name, value] : given) require_identifier(name, "a parameter name");
  return given;
}

}  // namespace warpkiln
