#include "codegen/shader/glsl.hpp"

#include <array>
#include <cmath>

#include "base/format.hpp"
#include "ir/lowering.hpp"

namespace plait::codegen {
namespace {

using ir::Op;

/// Keywords, and the built-in functions that a variable could hide or collide with.
constexpr std::string_view reserved_words =
    "active arguments Arguments attribute buffer cast centroid coherent common discard external "
    "filter fixed flat half highp in inout input interface invariant layout lowp mediump noinline "
    "noperspective out output packed partition patch precise precision readonly resource row_major "
    "sample sampler shared smooth subroutine superp texture uint uniform varying writeonly "
    "atomic_uint defined demote devicecoherent nonprivate queuefamilycoherent shadercallcoherent "
    "subgroupcoherent workgroupcoherent "
    "absoluteDifference addSaturate average averageRounded controlBarrier countLeadingZeros "
    "countTrailingZeros debugPrintfEXT multiply32x16 subtractSaturate "
    "abs acos acosh all any asin asinh atan atanh barrier ceil clamp cos cosh cross degrees "
    "determinant distance dot equal exp exp2 faceforward floor fma fract frexp fwidth inverse "
    "inversesqrt isinf isnan ldexp length log log2 max min mix mod modf normalize pow radians "
    "reflect refract round sign sin sinh smoothstep sqrt step tan tanh transpose trunc";

/// Stems that start keywords and built-in functions when a capital or a digit follows.
constexpr std::string_view reserved_stems =
    "atomic bit bitfield Buffer double find float greater group iimage image int isampler itexture "
    "less matrix memory not outer pack round sampler subgroup subpass texel texture uadd uimage "
    "uint umul imul unpack usampler usub utexture vec bvec dvec fvec hvec ivec uvec mat dmat half "
    "bool fixed noise shadow";

}  // namespace

bool GlslDialect::is_reserved(std::string_view identifier) const {
  const std::size_t stem = identifier.find_first_not_of("abcdefghijklmnopqrstuvwxyz", 1);
  const bool has_stem = stem != std::string_view::npos && identifier[stem] != '_' &&
                        is_listed(identifier.substr(0, stem), reserved_stems);
  const bool is_sized_vector = identifier.size() > 4 && is_sized_type_name(identifier, "i u f") &&
                               identifier.find_first_of("vm") != std::string_view::npos;
  return has_stem || is_sized_vector || identifier.starts_with("gl_") ||
         identifier.starts_with("GL_") || identifier.starts_with("pl_") ||
         is_c_keyword(identifier) || is_listed(identifier, reserved_words);
}

std::string GlslDialect::type(ir::Type type) {
  const auto [scalar, prefix] = names_of(type.dtype);
  return type.lanes == 1 ? std::string(scalar) : text("{}vec{}", prefix, int{type.lanes});
}

// Only what flows into a `precise` variable is safe from contraction, from reassociation, and
// from the assumption that there is no NaN.
std::string GlslDialect::declaration(ir::Type of, const std::string& name, bool /*is_mutable*/) {
  return text("{}{} {}", can_be_precise(of) ? "precise " : "", type(of), name);
}

bool GlslDialect::may_inline(const ir::Instruction& value, const ir::Instruction& user) const {
  return !depends_on_float_rules(value) ||
         (can_be_precise(user.type) && user.op != Op::pack && user.op != Op::atomic);
}

std::string GlslDialect::program(const NamedKernel& names, const std::string& body) {
  const auto& [x, y, z] = kernel().attributes.group_size;
  std::string globals =
      text("layout(local_size_x = {}, local_size_y = {}, local_size_z = {}) in;\n", x, y, z);
  std::string locals;
  for (std::size_t memory = 0, binding = 0; memory < names.memories.size(); ++memory) {
    const ir::Space space = kernel().memories[memory].space;
    const std::string array = type(use_of(memory).element) + " " + names.memories[memory];
    if (space == ir::Space::global) {
      globals += text("layout(std430, binding = {0}) {1} buffer Buffer{0} {{ {2}[]; }};\n",
                      binding++, qualifiers(memory), array);
    } else if (space == ir::Space::shared) {
      globals += text("shared {}[{}];\n", array, length_of(memory));
    } else {
      locals += text("  {}[{}];\n", array, length_of(memory));
    }
  }
  globals += arguments(names, "std140, binding = 0");
  return text("{}\n{}\n{}// {}\nvoid main() {{\n{}{}}}\n", preamble(), globals,
              helpers().empty() ? "" : helpers() + "\n", names.entry, locals, body);
}

std::string GlslDialect::arguments(const NamedKernel& names, std::string_view layout) {
  if (names.parameters.empty() && !options().reorders_products) return {};
  std::string block = text("layout({}) uniform Arguments {{\n", layout);
  for (std::size_t index = 0; const ir::Parameter& parameter : kernel().parameters)
    block += text("  {} {};\n", type({parameter.dtype}), names.parameters[index++]);
  if (options().reorders_products) block += "  float pl_zero;  // Must be 0.\n";
  return block + "} arguments;\n";
}

std::pair<std::string_view, std::string_view> GlslDialect::names_of(Dtype dtype) {
  switch (dtype) {
    case bool_: return {"bool", "b"};
    case int32: return {"int", "i"};
    case uint32: return {"uint", "u"};
    case int64: return {"int64_t", "i64"};
    case uint64: return {"uint64_t", "u64"};
    case float32: return {"float", ""};
    default: return {"double", "d"};
  }
}

bool GlslDialect::can_be_precise(ir::Type type) {
  return type.lanes == 1 && (is_floating(type.dtype) || type.dtype == bool_);
}

bool GlslDialect::depends_on_float_rules(const ir::Instruction& value) const {
  if (value.type != ir::Type{bool_}) {
    return is_floating(value.type.dtype) && value.op != Op::extract && value.op != Op::bitcast &&
           value.op != Op::pack;
  }
  return info(value.op).typing != ir::Typing::predicate ||
         is_floating(kernel().code[value.operands[0]].type.dtype);
}

std::string GlslDialect::preamble() const {
  std::string lines = options().embedded ? "#version 310 es\n" : "#version 430 core\n";
  if (uses(kernel(), ir::dtype_set({int64, uint64, float64}))) {
    lines = "#version 450 core\n#extension GL_ARB_gpu_shader_int64 : require\n";
  }
  if (has(Op::subgroup_lane) || has(Op::shuffle) || has(Op::shuffle_xor)) {
    lines += "#extension GL_KHR_shader_subgroup_basic : require\n";
    lines += "#extension GL_KHR_shader_subgroup_shuffle : require\n";
  }
  if (!options().embedded) return lines;
  return lines + R"(#if defined(GL_EXT_gpu_shader5)
#extension GL_EXT_gpu_shader5 : require
#elif defined(GL_OES_gpu_shader5)
#extension GL_OES_gpu_shader5 : require
#else
#define precise
#define fma(a, b, c) ((a) * (b) + (c))
#endif
precision highp float;
precision highp int;
)";
}

std::string_view GlslDialect::qualifiers(std::size_t memory) const {
  const MemoryUse& use = use_of(memory);
  if (!use.is_written) return "restrict readonly";
  if (use.has_atomics || use.is_exchanged) {
    return "restrict coherent";
  }
  return use.is_loaded ? "restrict" : "restrict writeonly";
}

std::string GlslDialect::literal(Bits bits, Dtype dtype) {
  if (is_floating(dtype)) {
    // A driver need not read long decimals to the last bit of a `double`.
    const double value = dtype == float64 ? from_bits<double>(bits) : 0;
    const bool reads_exactly = std::abs(value) < 0x1p24 && value == std::trunc(value);
    if (const auto digits = float_digits(bits, dtype); digits && reads_exactly) {
      return signed_literal(dtype == float64 ? *digits + "lf" : *digits);
    }
    return text(dtype == float32 ? "uintBitsToFloat({:#x}u)" : "uint64BitsToDouble({:#x}ul)", bits);
  }
  const std::string_view size = size_of(dtype) == 8 ? "l" : "";
  if (dtype == bool_) return element_text(bits, dtype);
  if (!is_signed_integer(dtype)) return text(bits > 0xffff ? "{:#x}u{}" : "{}u{}", bits, size);
  if (bits == lowest(dtype)) return text("{}({:#x}u{})", type({dtype}), bits, size);
  return signed_literal(text("{}{}", element_text(bits, dtype), size));
}

std::string GlslDialect::atomic_access(const Spelling& s, const std::string& place) {
  return s.instruction.op == Op::load ? place : text("{} = {}", place, s.bare[1]);
}

std::string GlslDialect::operation(const Spelling& s) {
  constexpr std::array atomics{"Add", "Min", "Max", "And", "Or", "Xor", "Exchange", "CompSwap"};
  const Op op = s.instruction.op;
  const auto position = [&](std::string_view variable) {
    return text("int({}.{})", variable, "xyz"[s.instruction.variant]);
  };
  switch (op) {
    case Op::local_id: return position("gl_LocalInvocationID");
    case Op::group_id: return position("gl_WorkGroupID");
    case Op::group_count: return position("gl_NumWorkGroups");
    case Op::subgroup_lane: return "int(gl_SubgroupInvocationID)";
    case Op::select: return text("({} ? {} : {})", s.operands[0], s.operands[1], s.operands[2]);
    case Op::cast: return s.call(type(s.instruction.type));
    case Op::bitcast: return s.call(bitcast_function(s.operand_dtype(), s.instruction.type.dtype));
    case Op::atomic:
      return text("atomic{}({}, {})", atomics.at(s.instruction.variant), place(s),
                  join({s.bare.begin() + 1, s.bare.end()}, ", "));
    case Op::barrier:
      return exchanges_through_buffers() ? "groupMemoryBarrier(); barrier()"
                                         : "memoryBarrierShared(); barrier()";
    case Op::shuffle:
    case Op::shuffle_xor: return shuffle(s);
    default: return arithmetic(s);
  }
}

std::string GlslDialect::bitcast_function(Dtype from, Dtype to) {
  const std::string_view size = size_of(from) == 8 ? "64" : "";
  const std::string_view real = size.empty() ? "Float" : "Double";
  if (is_floating(from)) {
    return text("{}BitsTo{}{}", type({from}), is_signed_integer(to) ? "Int" : "Uint", size);
  }
  if (!is_floating(to)) return type({to});
  return text("{}{}BitsTo{}", is_signed_integer(from) ? "int" : "uint", size, real);
}

std::string GlslDialect::shuffle(const Spelling& s) {
  std::string function = s.instruction.op == Op::shuffle ? "subgroupShuffle" : "subgroupShuffleXor";
  const Dtype dtype = s.operand_dtype();
  if (dtype == int64 || dtype == uint64) {
    function = helper("pl_" + function, text(R"({0} pl_{1}({0} x, uint lane) {{
  return {0}(packUint2x32({1}(unpackUint2x32(uint64_t(x)), lane)));
}})",
                                             type({dtype}), function));
  }
  return text("{}({}, uint({}))", function, s.bare[0], s.bare[1]);
}

/// Tests bits, since `isnan` may be compiled to `false`.
std::string GlslDialect::is_nan(Dtype dtype) {
  return helper(
      "pl_isnan",
      dtype == float32
          ? "bool pl_isnan(float x) { return floatBitsToUint(x) << 1 > 0xff000000u; }"
          : "bool pl_isnan(double x) { return doubleBitsToUint64(x) << 1 > 0x7fful << 53; }");
}

std::string GlslDialect::arithmetic(const Spelling& s) {
  const Op op = s.instruction.op;
  const Dtype dtype = s.operand_dtype();
  switch (op) {
    case Op::min:
    case Op::max:
      if (!is_floating(dtype)) break;
      // `mix` picks without the branches that `?:` may become.
      return s.call(
          helper(text("pl_{}", op),
                 text("{0} pl_{1}({0} a, {0} b) {{ return mix(mix({1}(a, b), b, {2}(b)), a, "
                      "{2}(a)); }}",
                      type({dtype}), op, is_nan(dtype))));
    case Op::rem:
      // `%` is undefined for a negative operand.
      if (!is_signed_integer(dtype)) break;
      return s.call(helper(
          "pl_rem", text("{0} pl_rem({0} a, {0} b) {{ return a - a / b * b; }}", type({dtype}))));
    case Op::shl:
    case Op::shr:
      if (size_of(dtype) == 4) break;
      return text("({} {} int({}))", s.operands[0], info(op).symbol, s.bare[1]);
    case Op::mul_high:
      return s.call(helper("pl_mul_high", R"(uint pl_mul_high(uint a, uint b) {
  uint high, low;
  umulExtended(a, b, high, low);
  return high;
})"));
    case Op::count_leading_zeros: return text("uint(31 - {})", s.call("findMSB"));
    case Op::count_ones: return text("uint({})", s.call("bitCount"));
    case Op::fast_exp2: return s.call("exp2");
    case Op::sqrt:
      // That compiler spells a root as a quotient, whose last bit depends on what follows it.
      if (dtype != float32 || !options().reorders_products) break;
      return s.call(helper("pl_sqrt", R"(float pl_sqrt(float x) {
  precise float inverse_root = inversesqrt(x);
  precise float root = fma(x, inverse_root, -arguments.pl_zero);
  precise float better = fma(fma(-root, root, x), 0.5 * inverse_root, root);
  return mix(sqrt(x), better, better > 0.0);
})"));
    case Op::mul:
      // An addend that the compiler cannot see keeps the rounding, and costs a GPU nothing.
      if (dtype != float32 || !options().reorders_products) break;
      return text("fma({}, {}, -arguments.pl_zero)", s.bare[0], s.bare[1]);
    case Op::fast_reciprocal: return text("(1.0 / {})", s.operands[0]);
    case Op::is_nan: return s.call(is_nan(dtype));
    case Op::round: return s.call("roundEven");
    default: break;
  }
  return info(op).symbol.empty() ? s.call(to_string(op)) : s.with_operator();
}

Shader to_glsl(const ir::Kernel& kernel, const ShaderOptions& options) {
  if (auto foreign = foreign_shader(kernel, options.embedded ? Target::essl : Target::glsl))
    return std::move(*foreign);
  // Pairs of words serve every device, but the bits of a `float64` need a real 64-bit integer.
  const bool has_doubles = uses(kernel, ir::dtype_set({float64}));
  Shader shader = GlslDialect().translate(kernel,
                                          {.language = options.embedded ? "GLSL ES" : "GLSL",
                                           .int64 = !has_doubles,
                                           .float64 = options.embedded,
                                           .contraction = true},
                                          options);
  shader.entry = "main";
  return shader;
}

}  // namespace plait::codegen
