#include "warpkiln/template.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "generator/cross_product.hpp"
#include "generator/definition.hpp"
#include "generator/embedded.hpp"
#include "generator/identifier.hpp"
#include "warpkiln/errors.hpp"

namespace warpkiln {

Template::Template(TemplateDefinition definition)
    : definition_(std::make_shared<TemplateDefinition>(std::move(definition))),
      space_(std::make_shared<TuningSpace>()) {}

Template Template::builtin(std::string_view name) {
  const KernelDeclaration& declaration = find_kernel(name);
  const std::string file = declaration.name() + ".cu";
  return Template({.kernel = {declaration.name()},
                   .file = {file, std::string(find_embedded(embedded_templates(), file)->text)},
                   .revision = std::to_string(declaration.revision),
                   .declaration = &declaration})
      .with_space({declaration.space});
}

Template Template::with_space(TuningSpace space) const {
  std::set<std::string> names;
  for (Axis& axis : space.axes) {
    require_identifier(axis.name, "a parameter name");
    if (axis.values.empty() || !names.insert(axis.name).second) {
      throw InvalidArgument(fmt::format("{}: the space must name {} once, with at least one value",
                                        name(), axis.name));
    }
    std::set<Value::Variant> seen;
    std::erase_if(axis.values,
                  [&](const Value& value) { return !seen.insert(value.variant()).second; });
  }
  Template tunable = *this;
  tunable.space_ = std::make_shared<TuningSpace>(std::move(space));
  return tunable;
}

const std::string& Template::name() const { return definition_->kernel.name; }

const std::string& Template::source() const { return definition_->file.text; }

const std::string& Template::revision() const { return definition_->revision; }

std::vector<Axis> Template::open_axes(const Parameters& given) const {
  std::vector<Axis> axes = space_->axes;
  std::erase_if(axes, [&](const Axis& axis) { return given.contains(axis.name); });
  return axes;
}

bool Template::allows(const Parameters& complete) const {
  const KernelDeclaration* declaration = definition_->declaration;
  return (declaration == nullptr || declaration->schema.accepts(complete)) &&
         (!space_->allows || space_->allows(complete));
}

Parameters Template::resolve(const Parameters& given) const {
  if (const auto* declaration = definition_->declaration) return declaration->schema.resolve(given);
  for (const auto& [name, value] : given) require_identifier(name, "a parameter name");
  for (const Parameters& choice : cross_product(open_axes(given))) {
    if (Parameters complete = merged(given, choice); allows(complete)) return complete;
  }
  throw InvalidArgument(
      fmt::format("{}: the space allows no candidate for [{}]", name(), to_string(given)));
}

Parameters Template::shape(const Parameters& given) const {
  Parameters fixed = resolve(given);
  for (const Axis& axis : open_axes(given)) fixed.erase(axis.name);
  return fixed;
}

std::vector<Parameters> Template::choices(const Parameters& given) const {
  const std::vector<Axis> axes = open_axes(given);
  const Parameters resolved = resolve(given);
  std::vector<Parameters> all(1);
  for (const Axis& axis : axes) all.front().emplace(axis.name, resolved.at(axis.name));
  for (Parameters& choice : cross_product(axes)) {
    if (choice != all.front() && allows(merged(resolved, choice))) all.push_back(std::move(choice));
  }
  return all;
}

bool Template::can_choose(const Parameters& given, const Parameters& choice) const {
  const std::vector<Axis> axes = open_axes(given);
  // A built-in kernel may have been tuned over other values than those of its space.
  const bool is_builtin = definition_->declaration != nullptr;
  const auto is_chosen = [&](const Axis& axis) {
    const auto found = choice.find(axis.name);
    return found != choice.end() &&
           (is_builtin || std::count(axis.values.begin(), axis.values.end(), found->second) > 0);
  };
  return choice.size() == axes.size() && std::ranges::all_of(axes, is_chosen) &&
         allows(merged(resolve(given), choice));
}

}  // namespace warpkiln
