#include "kernels/expression.hpp"

#include <algorithm>
#include <utility>

namespace plait::kernels {
namespace {

/// Leaves room for a kernel to step a whole tile or grid past the last index.
constexpr std::int64_t largest_int32_index = (std::int64_t{1} << 31) - (1 << 24);

template <class AnyExpression, class Visit>
void for_each_affine(AnyExpression& expression, const Visit& visit) {
  for (auto& term : expression.terms) {
    if (term.has_affine()) visit(term.at);
  }
  for (auto& store : expression.stores) visit(store.at);
}

template <class Visit>
void for_each_dependency(auto& term, const Visit& visit) {
  for (auto& operand : term.operands) visit(operand);
  for (auto& part : term.at.parts) visit(part.term);
}

template <class Visit>
void for_each_root(Expression& expression, const Visit& visit) {
  if (expression.value >= 0) visit(expression.value);
  for (Store& store : expression.stores) {
    visit(store.value);
    for (Affine::Part& part : store.at.parts) visit(part.term);
  }
}

void mark_dependencies(std::span<const Term> terms, std::vector<bool>& marks) {
  for (std::size_t id = terms.size(); id-- > 0;) {
    if (marks[id]) for_each_dependency(terms[id], [&](TermId source) { marks[source] = true; });
  }
}

}  // namespace

const Reducer sum_reducer{"sum", [](k::Value a, k::Value b) { return a + b; },
                          [](Dtype) { return Bits{0}; }};

void Affine::add(const Affine& other, std::int64_t factor) {
  offset += factor * other.offset;
  strides.resize(std::max(strides.size(), other.strides.size()));
  for (std::size_t axis = 0; axis < other.strides.size(); ++axis) {
    strides[axis] += factor * other.strides[axis];
  }
  for (const Part& part : other.parts) {
    auto place = std::ranges::lower_bound(parts, part.term, {}, &Part::term);
    if (place == parts.end() || place->term != part.term)
      place = parts.insert(place, {part.term, 0});
    place->stride += factor * part.stride;
  }
  std::erase_if(parts, [](const Part& part) { return part.stride == 0; });
}

TermId Expression::add(Term term) {
  terms.push_back(std::move(term));
  return static_cast<TermId>(terms.size() - 1);
}

void Expression::collapse() {
  std::vector<Axis> kept;
  std::vector<int> places(axes.size(), -1);
  std::vector<std::size_t> sources;  // for each kept axis, the old one whose stride it has
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    const auto [extent, group] = axes[axis];
    if (extent == 1) continue;
    auto outer = std::ssize(kept) - 1;
    while (outer >= 0 && kept[outer].group != group) --outer;
    bool merges = outer >= 0;
    for_each_affine(*this, [&, inner_extent = extent](const Affine& at) {
      merges = merges && at.strides[sources[outer]] == at.strides[axis] * inner_extent;
    });
    if (merges) {
      kept[outer].extent *= extent;
      places[sources[outer]] = -1;
      sources[outer] = axis;
      places[axis] = static_cast<int>(outer);
    } else {
      places[axis] = static_cast<int>(kept.size());
      kept.push_back(axes[axis]);
      sources.push_back(axis);
    }
  }
  move_axes(std::move(kept), places);
}

void Expression::move_axes(std::vector<Axis> new_axes, std::span<const int> places) {
  const auto move = [&](Affine& at) {
    std::vector<std::int64_t> strides(new_axes.size());
    for (std::size_t axis = 0; axis < at.strides.size(); ++axis) {
      if (places[axis] >= 0) strides[places[axis]] = at.strides[axis];
    }
    at.strides = std::move(strides);
  };
  for (Term& term : terms) move(term.at);
  for (Store& store : stores) move(store.at);
  axes = std::move(new_axes);
}

std::vector<bool> Expression::sources_of(TermId term) const {
  std::vector<bool> marks(terms.size());
  marks[term] = true;
  mark_dependencies(terms, marks);
  return marks;
}

void Expression::prune() {
  std::vector<bool> needed(terms.size());
  for_each_root(*this, [&](TermId id) { needed[id] = true; });
  mark_dependencies(terms, needed);
  std::vector<TermId> new_ids(terms.size());
  const auto renumber = [&](TermId& id) { id = new_ids[id]; };
  std::vector<Term> old_terms = std::exchange(terms, {});
  for (std::size_t id = 0; id < old_terms.size(); ++id) {
    if (!needed[id]) continue;
    for_each_dependency(old_terms[id], renumber);
    new_ids[id] = add(std::move(old_terms[id]));
  }
  for_each_root(*this, renumber);
}

TermId Expression::absorb(const Expression& other) {
  const auto first = static_cast<TermId>(terms.size());
  for (Term term : other.terms) {
    for_each_dependency(term, [&](TermId& id) { id += first; });
    add(std::move(term));
  }
  for (Store store : other.stores) {
    store.value += first;
    for (Affine::Part& part : store.at.parts) part.term += first;
    stores.push_back(std::move(store));
  }
  return first + other.value;
}

std::int64_t Expression::extent(int group) const {
  std::int64_t points = 1;
  for (const Axis& axis : axes) points *= axis.group == group ? axis.extent : 1;
  return points;
}

int Expression::last_axis(int group) const {
  auto axis = static_cast<int>(axes.size()) - 1;
  while (axis >= 0 && axes[axis].group != group) --axis;
  return axis;
}

Affine Expression::flat_index(int group) const {
  Affine flat{.strides = std::vector<std::int64_t>(axes.size())};
  std::int64_t stride = 1;
  for (std::size_t axis = axes.size(); axis-- > 0;) {
    if (axes[axis].extent == 1 || (group >= 0 && axes[axis].group != group)) continue;
    flat.strides[axis] = stride;
    stride *= axes[axis].extent;
  }
  return flat;
}

Expression::Range Expression::range(const Affine& affine) const {
  Range range{affine.offset, affine.offset};
  const auto widen = [&](std::int64_t stride, std::int64_t extent) {
    (stride < 0 ? range.least : range.greatest) += stride * (extent - 1);
  };
  for (std::size_t axis = 0; axis < affine.strides.size(); ++axis) {
    widen(affine.strides[axis], axes[axis].extent);
  }
  for (const Affine::Part& part : affine.parts) widen(part.stride, terms[part.term].extent);
  return range;
}

Dtype Expression::index_dtype() const {
  std::int64_t largest = 0;
  for (const Axis& axis : axes) largest = std::max(largest, extent(axis.group));
  const auto include = [&](const Affine& at) {
    const auto [least, greatest] = range(at);
    largest = std::max({largest, -least, greatest});
  };
  for (const Term& term : terms) include(term.at);
  for (const Store& store : stores) include(store.at);
  return largest > largest_int32_index ? int64 : int32;
}

}  // namespace plait::kernels
