// Each node is asked for its element at a row-major position, which is affine in the domain's axes.
// Elementwise nodes and reshapes pass the position on, a view maps it, and a leaf loads from it.
#include "graph/lower.hpp"

#include <algorithm>
#include <map>

#include "base/format.hpp"
#include "graph/merge.hpp"
#include "kernels/map.hpp"
#include "kernels/matmul.hpp"
#include "kernels/routine.hpp"
#include "kernels/rows.hpp"

namespace plait::graph {
namespace {

using kernels::Affine;
using kernels::Expression;
using kernels::Term;
using kernels::TermId;

class Lowering {
 public:
  Lowering(const Snapshot& graph, const Region& region, const Shape& domain,
           std::int64_t column_mask = 0)
      : graph_(graph), region_(region) {
    for (int axis = 0; axis < domain.rank(); ++axis) {
      const bool is_column = (column_mask >> axis & 1) != 0;
      expression_.axes.push_back(
          {domain[axis], is_column ? kernels::column_group : kernels::row_group});
    }
  }

  Expression operand(Slot slot, bool is_stored) && {
    const Affine at = expression_.flat_index();
    expression_.value = is_stored ? load(slot, at) : element(slot, at);
    return std::move(expression_);
  }

  Expression outputs(std::span<const Region::Output> which) && {
    for (const Region::Output& output : which) {
      const Slot slot = output.slot;
      Affine at = expression_.flat_index(region_.is_by_rows(output) ? kernels::row_group : -1);
      const bool is_update = graph_.kind(slot) == Kind::update;
      const TermId value = element(is_update ? graph_.inputs(slot)[1] : slot, at);
      if (is_update)
        at = through_view(slot, graph_.inputs(slot).subspan(2),
                          graph_[graph_.inputs(slot)[1]].shape, at);
      expression_.stores.push_back({slot, graph_[slot].dtype, value, std::move(at)});
    }
    return std::move(expression_);
  }

 private:
  struct Division {
    Affine quotient;
    Affine remainder;
  };

  [[nodiscard]] Affine zero() const {
    return {.strides = std::vector<std::int64_t>(expression_.axes.size())};
  }

  TermId add(Term term) {
    term.at.strides.resize(expression_.axes.size());
    return expression_.add(std::move(term));
  }

  TermId load(Slot slot, const Affine& at) {
    return add({.kind = Term::Kind::load, .dtype = graph_[slot].dtype, .slot = slot, .at = at});
  }

  // The partitioner bounds the depth of this recursion.
  TermId element(Slot slot, const Affine& at) {
    const bool is_member = std::ranges::binary_search(region_.members, slot);
    const Kind kind = is_member ? graph_.kind(slot) : Kind::data;
    // The partitioner fuses an anchor only where every use reads the current row or point.
    const bool has_one_value =
        kind == Kind::constant || kind == Kind::reduce || kind == Kind::templated;
    const auto [place, is_new] = known_.try_emplace({slot, has_one_value ? Affine{} : at});
    if (is_new) place->second = is_member ? compute(slot, at) : load(slot, at);
    return place->second;
  }

  TermId compute(Slot slot, const Affine& at) {
    const Node& node = graph_[slot];
    const auto inputs = graph_.inputs(slot);
    std::vector<TermId> operands;
    switch (graph_.kind(slot)) {
      case Kind::reshape: return element(inputs[0], at);
      case Kind::view: {
        TermId value = element(inputs[0], through_view(slot, inputs.subspan(1), node.shape, at));
        for (const Slot index : inputs.subspan(1)) value = with_checks(value, element(index, at));
        return value;
      }
      case Kind::elementwise:
        for (const Slot input : inputs) operands.push_back(element(input, at));
        break;
      case Kind::reduce: operands.push_back(element(inputs[0], expression_.flat_index())); break;
      default: break;
    }
    return add_computed(slot, at, std::move(operands));
  }

  /// Apart from `compute`, so that a `Term` is not part of each recursive frame.
  [[gnu::noinline]] TermId add_computed(Slot slot, const Affine& at, std::vector<TermId> operands) {
    const Node& node = graph_[slot];
    Term term{.kind = Term::Kind::result,
              .dtype = node.dtype,
              .slot = slot,
              .operands = std::move(operands),
              .function = node.recipe.function,
              .reducer = node.recipe.reducer};
    switch (graph_.kind(slot)) {
      case Kind::constant: term.kind = Term::Kind::scalar; break;
      case Kind::elementwise: term.kind = Term::Kind::apply; break;
      case Kind::reduce: term.kind = Term::Kind::reduce; break;
      case Kind::positions:
        term.kind = Term::Kind::position;
        term.at = at;
        break;
      default: break;
    }
    return add(std::move(term));
  }

  /// `value`, made to need the bounds checks beneath `index`. It would not if it were picked from
  /// elements that are all one, such as a constant's.
  [[gnu::noinline]] TermId with_checks(TermId value, TermId index) {
    static constexpr kernels::Elementwise first{
        "checked", [](const kernels::Elements& in) { return in[0]; }, 0};
    const std::vector<bool> checked = expression_.sources_of(index);
    const std::vector<bool> needed = expression_.sources_of(value);
    for (TermId id = 0; id <= index; ++id) {
      const kernels::Elementwise* function = expression_.terms[id].function;
      if (!checked[id] || needed[id] || function == nullptr || !function->may_fault) continue;
      value = add({.kind = Term::Kind::apply,
                   .dtype = expression_.terms[value].dtype,
                   .operands = {value, id},
                   .function = &first});
    }
    return value;
  }

  /// The position in a view's source of the view's element `at`.
  Affine through_view(Slot slot, std::span<const Slot> indices, const Shape& shape,
                      const Affine& at) {
    const std::vector<std::int64_t>& attributes = graph_[slot].recipe.attributes;
    Affine source = strided(attributes, shape, at);
    for (auto next = attributes.begin() + 1 + shape.rank(); const Slot index : indices) {
      source.add(coordinate(element(index, at), next[0]), next[1]);
      next += 2;
    }
    return source;
  }

  [[gnu::noinline]] Affine coordinate(TermId value, std::int64_t extent) {
    return {.parts = {
                {add({.kind = Term::Kind::coordinate, .extent = extent, .operands = {value}}), 1}}};
  }

  [[gnu::noinline]] Affine strided(const std::vector<std::int64_t>& attributes, const Shape& shape,
                                   Affine rest) {
    Affine source = zero();
    source.offset = attributes[0];
    std::int64_t remaining = shape.elements();
    for (int axis = shape.rank() - 1; axis >= 0 && remaining > 1; --axis) {
      const std::int64_t stride = attributes[1 + axis];
      std::int64_t extent = shape[axis];
      if (extent == 1) continue;
      // Axes that lie in the source as they do in the view need no division between them.
      while (axis > 0 && (shape[axis - 1] == 1 || attributes[axis] == stride * extent))
        extent *= shape[--axis];
      remaining /= extent;
      if (remaining == 1) {
        source.add(rest, stride);
        break;
      }
      Division division = divide(rest, extent);
      source.add(division.remainder, stride);
      rest = std::move(division.quotient);
    }
    return source;
  }

  /// Splits the position by its strides where that is exact, and divides in the kernel where not.
  Division divide(const Affine& position, std::int64_t divisor) {
    Division split{zero(), position};
    auto& [quotient, remainder] = split;
    const auto carry = [&](std::int64_t& from, std::int64_t& to) {
      to = from / divisor;
      from %= divisor;
    };
    carry(remainder.offset, quotient.offset);
    for (std::size_t axis = 0; axis < position.strides.size(); ++axis) {
      carry(remainder.strides[axis], quotient.strides[axis]);
    }
    quotient.parts = remainder.parts;
    for (std::size_t part = 0; part < position.parts.size(); ++part) {
      carry(remainder.parts[part].stride, quotient.parts[part].stride);
    }
    quotient.add({}, 0);
    remainder.add({}, 0);

    const auto [least, greatest] = expression_.range(remainder);
    const std::int64_t borrowed = least >= 0 ? least / divisor : -((divisor - 1 - least) / divisor);
    quotient.offset += borrowed;
    remainder.offset -= borrowed * divisor;
    const std::int64_t quotients = (greatest - borrowed * divisor) / divisor + 1;
    if (quotients == 1) return split;

    const auto [place, is_new] = divisions_.try_emplace({divisor, remainder});
    if (is_new) {
      place->second = add(
          {.kind = Term::Kind::quotient, .at = remainder, .divisor = divisor, .extent = quotients});
      add({.kind = Term::Kind::remainder, .at = remainder, .divisor = divisor, .extent = divisor});
    }
    quotient.add({.parts = {{place->second, 1}}}, 1);
    remainder = zero();
    remainder.parts = {{place->second + 1, 1}};
    return split;
  }

  const Snapshot& graph_;
  const Region& region_;
  Expression expression_;
  std::map<std::pair<Slot, Affine>, TermId> known_;
  std::map<std::pair<std::int64_t, Affine>, TermId> divisions_;
};

/// The batch, M and N axes of a matmul's A, B and output.
std::vector<Windows::Cut> matmul_cuts(std::span<const std::int64_t> ranks) {
  const auto [batch, m, k, n] =
      std::array{int(ranks[0]), int(ranks[1]), int(ranks[2]), int(ranks[3])};
  std::vector<Windows::Cut> cuts;
  cuts.reserve(batch + m + n);
  for (int axis = 0; axis < batch + m; ++axis)
    cuts.push_back({axis, axis < batch ? axis : -1, axis});
  for (int axis = 0; axis < n; ++axis) cuts.push_back({-1, batch + k + axis, batch + m + axis});
  return cuts;
}

void lower_template(const Snapshot& graph, const Region& region, kernels::Program& program,
                    Windows& windows) {
  const Node& anchor = graph[region.anchor];
  const kernels::Template& form = *anchor.recipe.form;
  const std::vector<std::int64_t>& attributes = anchor.recipe.attributes;
  std::vector<Shape> shapes;
  for (const Slot input : graph.inputs(region.anchor)) shapes.push_back(graph[input].shape);
  std::vector<Expression> parts;
  for (int index = 0; const Slot input : graph.inputs(region.anchor)) {
    const bool is_stored =
        form.reading(shapes, attributes, index++) == kernels::Template::Reading::stored;
    if (is_stored && windows.is_oversized(input)) {
      fail<Unsupported>("{}: an array of shape {} is more than {} can bind", anchor.label,
                        graph[input].shape, anchor.device);
    }
    parts.push_back(Lowering(graph, region, graph[input].shape).operand(input, is_stored));
  }
  parts.push_back(Lowering(graph, region, anchor.shape).outputs(region.outputs));
  for (Expression& part : parts) part.prune();
  const auto cuts =
      &form == &kernels::matmul_template ? matmul_cuts(attributes) : std::vector<Windows::Cut>();
  windows.split(std::move(parts), cuts, [&](std::vector<Expression> piece) {
    Expression output = std::move(piece.back());
    piece.pop_back();
    form.build({std::move(piece), std::move(output), attributes, anchor.dtype}, program);
  });
}

/// For a map or a reduction, whose rows are independent.
void build_by_rows(Expression expression, void (*build)(Expression, kernels::Program&),
                   kernels::Program& program, Windows& windows) {
  expression.prune();
  std::vector<Windows::Cut> cuts;
  for (int axis = 0; axis < std::ssize(expression.axes); ++axis) {
    if (expression.axes[axis].group == kernels::row_group) cuts.push_back({axis});
  }
  std::vector<Expression> parts;
  parts.push_back(std::move(expression));
  windows.split(std::move(parts), cuts,
                [&](std::vector<Expression> piece) { build(std::move(piece[0]), program); });
}

/// Outputs with equally many elements share a domain, and the domains share a launch.
void lower_map(const Snapshot& graph, const Region& region, kernels::Program& program,
               Windows& windows) {
  const auto domain_of = [&](const Region::Output& output) -> const Shape& {
    const Slot slot = output.slot;
    return graph[graph.kind(slot) == Kind::update ? graph.inputs(slot)[1] : slot].shape;
  };
  std::vector<Region::Output> outputs = region.outputs;
  std::size_t domains = 0;
  for (auto first = outputs.begin(); first != outputs.end(); ++domains) {
    const Shape& domain = domain_of(*first);
    const auto last = std::stable_partition(first + 1, outputs.end(), [&](const auto& other) {
      return domain_of(other).elements() == domain.elements();
    });
    build_by_rows(Lowering(graph, region, domain).outputs({first, last}), kernels::build_map,
                  program, windows);
    first = last;
  }
  if (domains > 1 && program.launches.size() == domains)
    merge_launches(program.launches, program.caps());
}

void lower_launch(const Snapshot& graph, Slot slot, kernels::Program& program) {
  const Recipe& recipe = graph[slot].recipe;
  const Invocation& invocation = *recipe.invocation;
  const auto arguments = [&](std::span<const Slot> slots) {
    std::vector<kernels::Argument> list;
    for (const Slot input : slots) list.push_back({input, graph[input].dtype, graph[input].shape});
    return list;
  };
  kernels::Call call{arguments(graph.inputs(slot).first(invocation.inputs)),
                     arguments(graph.inputs(slot).last(invocation.scalars)),
                     {},
                     recipe.attributes};
  for (const auto& [dtype, shape, initial] : invocation.results) {
    call.results.push_back({program.scratch(dtype, shape.elements()), dtype, shape});
  }
  invocation.routine->build(call, program);
}

}  // namespace

void lower(const Snapshot& graph, const Region& region, kernels::Program& program,
           Windows& windows) {
  const Slot root = region.outputs[0].slot;
  if (graph.kind(root) == Kind::launch) {
    lower_launch(graph, root, program);
  } else if (region.anchor < 0) {
    lower_map(graph, region, program, windows);
  } else if (graph.kind(region.anchor) == Kind::reduce) {
    const Recipe& reduce = graph[region.anchor].recipe;
    build_by_rows(Lowering(graph, region, reduce.inputs[0]->shape, reduce.attributes[0])
                      .outputs(region.outputs),
                  kernels::build_rows, program, windows);
  } else {
    lower_template(graph, region, program, windows);
  }
}

}  // namespace plait::graph
