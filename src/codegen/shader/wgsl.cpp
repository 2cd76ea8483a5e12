#include <algorithm>
#include <array>

#include "base/format.hpp"
#include "codegen/shader/shader_dialect.hpp"

namespace plait::codegen {
namespace {

using ir::Op;

/// Keywords and reserved words, then the types, functions and variables that the source uses.
constexpr std::string_view reserved_words =
    "alias const_assert continuing diagnostic discard enable fn let loop override var Self "
    "abstract active as asm_fragment async attribute await become binding_array cast coherent "
    "column_major common compile compile_fragment crate debugger demote demote_to_helper extends "
    "external fallthrough filter final finally from fxgroup get groupshared highp impl implements "
    "import instanceof interface layout lowp macro macro_rules match mediump meta mod module move "
    "mut nil noinline nointerpolation non_coherent noncoherent noperspective null of package "
    "packoffset partition pass patch pixelfragment precise precision premerge priv pub readonly "
    "ref regardless require resource self set shared smooth snorm static_assert std subroutine "
    "super target trait type unless unorm unsafe unsized use varying wgsl where with writeonly "
    "yield "
    "handle inout sampler sampler_comparison CompileShader ComputeShader DomainShader "
    "GeometryShader Hullshader "
    "array atomic f16 f32 f64 i32 i64 u32 u64 ptr vec2 vec3 vec4 function storage uniform "
    "workgroup read read_write abs bitcast ceil countLeadingZeros countOneBits floor fma max min "
    "round select sqrt trunc storageBarrier workgroupBarrier atomicLoad atomicStore atomicAdd "
    "atomicMin atomicMax atomicAnd atomicOr atomicXor atomicExchange atomicCompareExchangeWeak "
    "arguments Arguments local_id group_id group_count";

class WgslDialect final : public ShaderDialect {
 public:
  explicit WgslDialect(bool pins_arithmetic) : pins_arithmetic_(pins_arithmetic) {}

  [[nodiscard]] bool is_reserved(std::string_view identifier) const override {
    return identifier.starts_with("pl_") || identifier.starts_with("texture_") ||
           is_sized_type_name(identifier, "mat") || is_c_keyword(identifier) ||
           is_listed(identifier, reserved_words);
  }

  std::string type(ir::Type type) override {
    const Dtype dtype = type.dtype;
    std::string scalar = dtype == bool_    ? "bool"
                         : dtype == int32  ? "i32"
                         : dtype == uint32 ? "u32"
                                           : "f32";
    return type.lanes == 1 ? scalar : text("vec{}<{}>", int{type.lanes}, scalar);
  }

  std::string declaration(ir::Type of, const std::string& name, bool is_mutable) override {
    return text("{} {}: {}", is_mutable ? "var" : "let", name, type(of));
  }

  std::string program(const NamedKernel& names, const std::string& body) override {
    std::string globals;
    std::string locals;
    int binding = 0;
    for (std::size_t memory = 0; memory < names.memories.size(); ++memory) {
      const MemoryUse& use = use_of(memory);
      const ir::Space space = kernel().memories[memory].space;
      const std::string& name = names.memories[memory];
      const std::string element = text(use.has_atomics ? "atomic<{}>" : "{}", type(use.element));
      if (space == ir::Space::global) {
        globals += text("@group(0) @binding({}) var<storage, {}> {}: array<{}>;\n", binding++,
                        use.is_written ? "read_write" : "read", name, element);
      } else if (space == ir::Space::shared) {
        globals += text("var<workgroup> {}: array<{}, {}>;\n", name, element, length_of(memory));
      } else {
        locals += text("  var {}: array<{}, {}>;\n", name, element, length_of(memory));
      }
    }
    return text("{}{}\n{}{} {{\n{}{}}}\n", globals, arguments(names, binding),
                helpers().empty() ? "" : helpers() + "\n", signature(names), locals, body);
  }

 private:
  std::string arguments(const NamedKernel& names, int binding) {
    std::string members;
    for (std::size_t index = 0; const ir::Parameter& parameter : kernel().parameters) {
      members += text("  {}: {},\n", names.parameters[index++], type({parameter.dtype}));
    }
    if (uses_hidden_zero_) {
      members += "  // Must be 0. The compiler cannot know that, so it keeps each rounding.\n";
      members += "  pl_zero: f32,\n";
    }
    if (members.empty()) return {};
    return text(
        "struct Arguments {{\n{}}}\n@group(0) @binding({}) var<uniform> arguments: Arguments;\n",
        members, binding);
  }

  [[nodiscard]] std::string signature(const NamedKernel& names) const {
    std::vector<std::string> inputs;
    for (const auto& [op, builtin] : {std::pair{Op::local_id, "local_invocation_id"},
                                      {Op::group_id, "workgroup_id"},
                                      {Op::group_count, "num_workgroups"}}) {
      if (has(op)) inputs.push_back(text("\n    @builtin({}) {}: vec3<u32>", builtin, op));
    }
    const auto& [x, y, z] = kernel().attributes.group_size;
    return text("@compute @workgroup_size({}, {}, {})\nfn {}({})", x, y, z, names.entry,
                join(inputs, ","));
  }

  [[nodiscard]] std::size_t extra_argument_bytes() const override {
    return uses_hidden_zero_ ? sizeof(float) : 0;
  }

  std::string literal(Bits bits, Dtype dtype) override {
    if (dtype == float32) {
      if (const auto digits = float_digits(bits, dtype)) return signed_literal(*digits + "f");
      // A constant expression may not be NaN or infinite, and a call is never one.
      return text(
          "{}({:#x}u)",
          helper("pl_float", "fn pl_float(bits: u32) -> f32 { return bitcast<f32>(bits); }"), bits);
    }
    if (dtype == uint32) return text(bits > 0xffff ? "{:#x}u" : "{}u", bits);
    if (dtype == bool_) return element_text(bits, dtype);
    if (bits == lowest(int32)) return "i32(-2147483648)";
    return signed_literal(element_text(bits, dtype) + "i");
  }

  std::string atomic_access(const Spelling& s, const std::string& place) override {
    if (s.instruction.op == Op::load) return text("atomicLoad(&{})", place);
    return text("atomicStore(&{}, {})", place, s.bare[1]);
  }

  std::string atomic(const Spelling& s) {
    constexpr std::array functions{"Add", "Min", "Max", "And", "Or", "Xor", "Exchange"};
    if (static_cast<ir::Atomic>(s.instruction.variant) != ir::Atomic::compare_exchange) {
      return text("atomic{}(&{}, {})", functions.at(s.instruction.variant), place(s), s.bare[1]);
    }
    // The built-in may fail for no reason, and a function cannot take a pointer to storage.
    const std::string name = "pl_compare_exchange_" + s.memory();
    helper(name, text(R"(fn {0}(pl_index: u32, pl_expected: {1}, pl_value: {1}) -> {1} {{
  var pl_old = pl_expected;
  loop {{
    let pl_result = atomicCompareExchangeWeak(&{2}[pl_index], pl_expected, pl_value);
    pl_old = pl_result.old_value;
    if (pl_result.exchanged || pl_old != pl_expected) {{ break; }}
  }}
  return pl_old;
}})",
                      name, type(s.instruction.type), s.memory()));
    return text("{}({}, {}, {})", name, as_unsigned(s, 0), s.bare[1], s.bare[2]);
  }

  static std::string as_unsigned(const Spelling& s, std::size_t at) {
    if (s.source(at).op == Op::constant) return text("{}u", s.source(at).immediate);
    return s.operand_dtype(at) == uint32 ? s.operands[at] : text("u32({})", s.bare[at]);
  }

  std::string operation(const Spelling& s) override {
    const ir::Instruction& instruction = s.instruction;
    switch (instruction.op) {
      case Op::local_id:
      case Op::group_id:
      case Op::group_count: return text("i32({}.{})", instruction.op, "xyz"[instruction.variant]);
      case Op::select: return select(s);
      case Op::cast: return cast(s);
      case Op::bitcast: return s.call(text("bitcast<{}>", type(instruction.type)));
      case Op::atomic: return atomic(s);
      case Op::barrier:
        return exchanges_through_buffers() ? "storageBarrier(); workgroupBarrier()"
                                           : "workgroupBarrier()";
      default: break;
    }
    auto special = s.operand_dtype() == float32 ? float_arithmetic(s) : integer_arithmetic(s);
    if (special) return *special;
    return info(instruction.op).symbol.empty() ? s.call(to_string(instruction.op))
                                               : s.with_operator();
  }

  std::string is_nan() {
    return helper("pl_isnan",
                  "fn pl_isnan(x: f32) -> bool { return (bitcast<u32>(x) << 1) > 0xff000000u; }");
  }

  /// WGSL cannot forbid contraction or reassociation. An `fma` with an operand that the compiler
  /// cannot see does, and costs a GPU no more than the plain operation.
  std::string rounded(Op op) {
    uses_hidden_zero_ = true;
    const std::string_view operands = op == Op::mul   ? "a, b, -arguments.pl_zero"
                                      : op == Op::add ? "b, arguments.pl_zero + 1, a"
                                                      : "b, arguments.pl_zero - 1, a";
    return helper(text("pl_{}", op),
                  text("fn pl_{}(a: f32, b: f32) -> f32 {{ return fma({}); }}", op, operands));
  }

  /// The same value, of which the compiler knows nothing.
  std::string hidden(const std::string& value) {
    uses_hidden_zero_ = true;
    return text("{}({})", helper("pl_hide", R"(fn pl_hide(x: f32) -> f32 {
  return bitcast<f32>(bitcast<u32>(x) ^ bitcast<u32>(arguments.pl_zero));
})"),
                value);
  }

  /// WGSL lets an integer become either float beside it, and SwiftShader does round a `u32` twice.
  std::string cast(const Spelling& s) {
    if (s.operand_dtype() != uint32 || s.instruction.type.dtype != float32)
      return s.call(type(s.instruction.type));
    return s.call(helper("pl_to_float", R"(fn pl_to_float(x: u32) -> f32 {
  return f32(i32(x >> 16)) * 65536 + f32(i32(x & 0xffff));
})"));
  }

  /// Compilers take a choice between two floats by their order for `min` or `max`, which drop NaN.
  std::string select(const Spelling& s) {
    const ir::Instruction* test = &s.source(0);
    while (test->op == Op::bit_not) test = &kernel().code[test->operands[0]];
    const bool is_extremum =
        pins_arithmetic_ && s.instruction.type.dtype == float32 &&
        (test->op == Op::lt || test->op == Op::le) &&
        std::ranges::is_permutation(test->operands, std::span(s.instruction.operands).subspan(1));
    return text("select({}, {}, {})", s.bare[2], is_extremum ? hidden(s.bare[1]) : s.bare[1],
                s.bare[0]);
  }

  /// Whether a compiler could merge the products of `s` and of its addend, as in `a * b + a * c`.
  static bool could_factor(const Spelling& s, const ir::Instruction& addend) {
    const std::vector<ir::Id>& own = s.instruction.operands;
    if (s.instruction.op == Op::fma && addend.op == Op::fma) {
      return std::ranges::any_of(std::span(addend.operands).first(2), [&](ir::Id factor) {
        return factor == own[0] || factor == own[1];
      });
    }
    return addend.op == Op::add || addend.op == Op::sub || addend.op == Op::mul ||
           addend.op == Op::fma || addend.op == Op::neg ||
           (addend.op == Op::read && s.instruction.op != Op::fma);
  }

  /// Where it must, hides how the addend was computed, at the price of one integer operation.
  std::string pinned_sum(const Spelling& s, const std::string& function, std::size_t addend) {
    std::vector<std::string> arguments(s.bare.begin(), s.bare.end());
    if (could_factor(s, s.source(addend))) arguments[addend] = hidden(arguments[addend]);
    return text("{}({})", function, join(arguments, ", "));
  }

  std::optional<std::string> float_arithmetic(const Spelling& s) {
    const Op op = s.instruction.op;
    switch (op) {
      case Op::add:
      case Op::sub:
      case Op::mul:
        if (!pins_arithmetic_) return std::nullopt;
        return op == Op::mul ? s.call(rounded(op)) : pinned_sum(s, rounded(op), 0);
      case Op::fma: return pins_arithmetic_ ? pinned_sum(s, "fma", 2) : s.call("fma");
      case Op::min:
      case Op::max:
        return s.call(helper(text("pl_{}", op), text(R"(fn pl_{0}(a: f32, b: f32) -> f32 {{
  return select(select({0}(a, b), b, {1}(b)), a, {1}(a));
}})",
                                                     op, is_nan())));
      case Op::fast_exp2: return s.call("exp2");
      case Op::fast_reciprocal:
        return s.call(helper("pl_reciprocal", "fn pl_reciprocal(x: f32) -> f32 { return 1 / x; }"));
      case Op::is_nan: return s.call(is_nan());
      // wgpu takes `!=` to be false for NaN.
      case Op::ne: return text("(!({} == {}))", s.operands[0], s.operands[1]);
      default: return std::nullopt;
    }
  }

  std::optional<std::string> integer_arithmetic(const Spelling& s) {
    const Op op = s.instruction.op;
    switch (op) {
      case Op::shl:
      case Op::shr: return text("({} {} {})", s.operands[0], info(op).symbol, as_unsigned(s, 1));
      case Op::neg:
        if (s.operand_dtype() == int32) return std::nullopt;
        return text("(0u - {})", s.operands[0]);
      case Op::rem:
        // wgpu's `%` is wrong for a negative operand on NVIDIA's Vulkan driver.
        if (s.operand_dtype() != int32) return std::nullopt;
        return s.call(
            helper("pl_rem", "fn pl_rem(a: i32, b: i32) -> i32 { return a - a / b * b; }"));
      case Op::count_leading_zeros: return s.call("countLeadingZeros");
      case Op::count_ones: return s.call("countOneBits");
      case Op::mul_high:
        return s.call(helper("pl_mul_high", R"(fn pl_mul_high(a: u32, b: u32) -> u32 {
  let first = (a >> 16) * (b & 0xffff) + (((a & 0xffff) * (b & 0xffff)) >> 16);
  let second = (a & 0xffff) * (b >> 16) + (first & 0xffff);
  return (a >> 16) * (b >> 16) + (first >> 16) + (second >> 16);
})"));
      default: return std::nullopt;
    }
  }

  bool pins_arithmetic_;
  bool uses_hidden_zero_ = false;
};

bool needs_exact_order(Op op) {
  return is_library_function(op) && op != Op::rsqrt && op != Op::fast_reciprocal;
}

}  // namespace

Shader to_wgsl(const ir::Kernel& kernel, const ShaderOptions& options) {
  if (auto foreign = foreign_shader(kernel, Target::wgsl)) return std::move(*foreign);
  ensure(options.subgroup_size == 1, "WGSL is printed without subgroups");
  const bool pins = options.pins_arithmetic || !kernel.attributes.may_contract ||
                    std::ranges::any_of(kernel.code, needs_exact_order, &ir::Instruction::op);
  return WgslDialect(pins).translate(kernel, {.language = "WGSL", .contraction = pins}, options);
}

}  // namespace plait::codegen
