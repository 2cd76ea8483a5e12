#include "plait/capture.hpp"

#include "base/format.hpp"
#include "nest.hpp"
#include "plait/planning.hpp"
#include "values.hpp"

namespace plait::python {
namespace {

using namespace nb::literals;

/// Python's objects are attributes of the instance, where the garbage collector sees them:
/// `__wrapped__`, `_keys`, which numbers the forms of arguments, and `_results`, the numbered
/// nests.
struct Captured {
  Recordings recordings;
  std::size_t runs = 0;  // of the function itself
};

/// The handles in a nest, and a hashable account of all else about it.
struct Parts {
  explicit Parts(nb::handle nest) {
    nb::list others;
    const auto on_leaf = [&](nb::handle leaf) {
      others.append(leaf.type());
      if (Array* array = as_array(leaf)) return handles.push_back(array);
      if (PyObject_Hash(leaf.ptr()) == -1) {
        PyErr_Clear();
        fail<TypeError>("capture: a {} can change unseen; pass a plait.Array or a hashable value",
                        class_name(leaf));
      }
      // NaN equals nothing, and -0.0 equals 0.0.
      others.append(PyFloat_Check(leaf.ptr()) ? nb::repr(leaf) : nb::borrow(leaf));
    };
    visit_nest(nest, on_leaf, [&](nb::handle container) {
      others.append(container.type());
      others.append(PyDict_Check(container.ptr()) ? nb::tuple(container)
                                                  : nb::cast(nb::len(container)));
    });
    form = nb::tuple(others);
  }

  std::vector<Array*> handles;
  nb::object form;
};

Recordings::Results record(nb::handle self, nb::handle arguments, nb::handle form,
                           std::span<Array> stand_ins, const std::string& run) {
  const nb::object own = with_arrays(arguments, stand_ins);
  const nb::object returned = self.attr("__wrapped__")(*nb::tuple(own[0]), **nb::dict(own[1]));
  const Parts after(own);
  if (!after.form.equal(form))
    fail<ValueError>(
        "capture: the function changed an argument by more than assigning to its arrays");
  for (std::size_t index = 0; index < stand_ins.size(); ++index)
    stand_ins[index] = *after.handles[index];

  Recordings::Results results;
  results.structure = run;
  results.arrays = arrays_in(checked_result(returned, "capture"));
  self.attr("_results")[run.c_str()] = form_of(returned);
  return results;
}

nb::object call(nb::pointer_and_handle<Captured> self, const nb::args& positional,
                const nb::kwargs& named) {
  const nb::tuple arguments = nb::make_tuple(positional, named);
  const Parts parts(arguments);
  const nb::object keys = self.h.attr("_keys");
  const auto key = nb::cast<std::size_t>(keys.attr("setdefault")(parts.form, nb::len(keys)));
  const Recordings& recordings = self.p->recordings;
  const std::size_t recorded = recordings.size();
  std::string run;
  Recordings::Results results =
      recordings.call(parts.handles, std::to_string(key), [&](std::span<Array> stand_ins) {
        run = std::to_string(self.p->runs++);
        return record(self.h, arguments, parts.form, stand_ins, run);
      });
  const nb::object nests = self.h.attr("_results");
  // Where the function ran but was not recorded, as under a gradient, no replay needs its nest.
  const bool is_spent = run == results.structure && recordings.size() == recorded;
  const nb::object nest =
      is_spent ? nests.attr("pop")(run.c_str()) : nb::object(nests[results.structure.c_str()]);
  return with_arrays(nest, results.arrays);
}

nb::object captured(const nb::callable& function) {
  nb::object self = nb::cast(Captured{});
  nb::module_::import_("functools")
      .attr("update_wrapper")(self, function, "updated"_a = nb::tuple());
  self.attr("_keys") = nb::dict();
  self.attr("_results") = nb::dict();
  return self;
}

}  // namespace

void bind_capture(nb::module_& module) {
  nb::class_<Captured>(module, "Captured", nb::dynamic_attr(),
                       nb::sig("class Captured(Generic[P, R])"), "What `capture` returns.")
      .def("__call__", call, nb::sig("def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R"))
      .def(
          "__get__",
          [](nb::handle self, nb::handle instance, nb::handle /*owner*/) {
            return instance.is_none() ? nb::borrow(self)
                                      : nb::steal(PyMethod_New(self.ptr(), instance.ptr()));
          },
          "instance"_a.none(), "owner"_a = nb::none(),
          nb::sig("def __get__(self, instance: object, owner: object = None) -> Callable[..., R]"))
      .def_prop_ro(
          "recordings", [](const Captured& self) { return self.recordings.size(); },
          "How many times the function has been recorded.");
  module.def("capture", captured, "function"_a,
             nb::sig("def capture(function: Callable[P, R]) -> Captured[P, R]"),
             "Records a function once for each set of argument shapes, dtypes, devices and other "
             "values, and from then on "
             "replays its kernels. Arrays that it closes over are fixed when it is recorded. An "
             "argument that it assigns "
             "to is updated in the caller's handle.");
  module.def("set_fusion", set_fusion, "enabled"_a,
             "Off, each operation stores its result, for comparison and debugging.");
  module.def("set_interpreting", set_interpreting, "enabled"_a,
             "Whether a new chain runs at once in an interpreting kernel, on CUDA, while its own "
             "kernel compiles.");
}

}  // namespace plait::python
