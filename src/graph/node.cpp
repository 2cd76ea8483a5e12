#include "graph/node.hpp"

#include "graph/origin.hpp"
#include "runtime/pool.hpp"

namespace plait::graph {

Node::Node(Recipe how, Dtype of, const Shape& sizes, Device place)
    : dtype(of),
      shape(sizes),
      device(place),
      constant(how.constant),
      is_unspecified(how.is_unspecified),
      recipe(std::move(how)) {}

Node::~Node() {
  std::vector<NodeRef> orphans = std::move(recipe.inputs);
  while (!orphans.empty()) {
    Node* node = orphans.back().detach();
    orphans.pop_back();
    if (!node->release()) continue;
    for (NodeRef& input : node->recipe.inputs) orphans.push_back(std::move(input));
    node->recipe.inputs.clear();
    delete node;
  }
}

void Node::publish(Ref<runtime::Storage> value) {
  storage = std::move(value);
  Recipe none;  // `= {}` would first zero the whole of it, which is slow.
  recipe = std::move(none);
  state.store(State::ready, std::memory_order_release);
  state.notify_all();
}

std::uint64_t next_milestone() {
  static std::atomic<std::uint64_t> last{0};
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

}  // namespace plait::graph
