#include "codegen/shader/shader_dialect.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/format.hpp"
#include "base/layout.hpp"
#include "ir/float_passes.hpp"
#include "ir/lowering.hpp"
#include "ir/matrix.hpp"
#include "ir/passes.hpp"
#include "lang/expand_math.hpp"

namespace plait::codegen {
namespace {

using ir::Op;

void refuse_what_cannot_be_lowered(const ir::Kernel& kernel, const Lacks& lacks) {
  refuse_matrices(kernel, lacks.language);
  if (!kernel.intrinsics.empty()) {
    fail<Unsupported>("kernel {} uses {}, an instruction that {} lacks", quote(kernel.name),
                      kernel.intrinsics.front().name, lacks.language);
  }
  if (lacks.float64 && uses(kernel, ir::dtype_set({float64}))) {
    fail<Unsupported>("kernel {} uses float64, which {} lacks", quote(kernel.name), lacks.language);
  }
}

ir::Kernel lowered(ir::Kernel kernel, const Lacks& lacks, const ShaderOptions& options) {
  if (lacks.contraction && kernel.attributes.may_contract) kernel = with_contractions(kernel);
  kernel = lang::expand_math(kernel, [&](Op op, Dtype dtype) {
    return op != Op::fast_reciprocal &&
           !(op == Op::fast_exp2 && dtype == float32 && options.exact_exp2);
  });
  if (options.refines_division) kernel = with_refined_division(kernel);
  kernel = with_subgroup_size(without_zero_factors(kernel), options.subgroup_size);
  kernel = without_float_atomics(kernel);
  kernel = lacks.narrow_types ? without_narrow_types(kernel, {.shared_bytes = options.shared_bytes})
                              : without_narrow_float_casts(kernel, ir::dtype_set({float16}));
  if (lacks.int64) kernel = without_int64(kernel);
  return optimize(with_one_access_width(with_saturating_casts(kernel)));
}

/// For each memory, whether a barrier can lie between two of its accesses.
std::vector<bool> spans_a_barrier(const ir::Kernel& kernel) {
  const std::size_t count = kernel.memories.size();
  std::vector<bool> is_touched(count);
  std::vector<bool> is_before_barrier(count);
  std::vector<bool> spans(count);
  const auto visit = [&](const ir::Instruction& instruction) {
    if (instruction.op == Op::barrier) is_before_barrier = is_touched;
    if (!accesses_memory(instruction.op)) return;
    is_touched[instruction.immediate] = true;
    if (is_before_barrier[instruction.immediate]) spans[instruction.immediate] = true;
  };
  const std::vector<ir::Id> partner = match_blocks(kernel);
  for (ir::Id id = 0; id < kernel.code.size(); ++id) {
    visit(kernel.code[id]);
    if (kernel.code[id].op != Op::end || kernel.code[partner[id]].op == Op::if_) continue;
    // A loop's next iteration comes after this one.
    std::for_each(&kernel.code[partner[id]], &kernel.code[id], visit);
  }
  return spans;
}

}  // namespace

std::optional<Shader> foreign_shader(const ir::Kernel& kernel, Target language) {
  std::optional<ir::ForeignCode> foreign = ir::foreign_code(kernel, language);
  if (!foreign) return std::nullopt;
  Shader shader{std::move(foreign->code), std::move(foreign->entry), {kernel, false}, 0, {}};
  shader.argument_bytes = round_up(static_cast<std::int64_t>(shader.scalars.bytes()), 16);
  for (const ir::Memory& memory : kernel.memories)
    shader.writable.push_back(memory.access != ir::Access::read);
  return shader;
}

Shader ShaderDialect::translate(const ir::Kernel& kernel, const Lacks& lacks,
                                const ShaderOptions& options) {
  refuse_what_cannot_be_lowered(kernel, lacks);
  options_ = options;
  lowered_ = lowered(kernel, lacks, options);
  for (const ir::Instruction& instruction : lowered_.code) {
    if (instruction.op != Op::atomic || size_of(instruction.type.dtype) != 8) continue;
    fail<Unsupported>("kernel {} has a 64-bit atomic beside float64, which {} cannot emulate",
                      quote(kernel.name), lacks.language);
  }
  survey_memories();

  Source source = print(lowered_, *this);
  Shader shader{std::move(source.text), std::move(source.entry), {kernel, lacks.int64}, 0, {}};
  shader.argument_bytes =
      round_up(static_cast<std::int64_t>(shader.scalars.bytes() + extra_argument_bytes()), 16);
  for (std::size_t memory = 0; memory < uses_.size(); ++memory) {
    if (lowered_.memories[memory].space != ir::Space::global) continue;
    shader.writable.push_back(uses_[memory].is_written);
  }
  return shader;
}

void ShaderDialect::survey_memories() {
  const std::vector<int> widths = access_widths(lowered_);
  for (const ir::Memory& memory : lowered_.memories) {
    uses_.push_back({{memory.dtype, static_cast<std::uint8_t>(widths[uses_.size()])}});
  }
  for (const ir::Instruction& instruction : lowered_.code) {
    if (!accesses_memory(instruction.op)) continue;
    MemoryUse& use = uses_[instruction.immediate];
    (instruction.op == Op::load ? use.is_loaded : use.is_written) = true;
    use.has_atomics |= instruction.op == Op::atomic;
  }
  const std::vector<bool> spans = spans_a_barrier(lowered_);
  for (std::size_t number = 0; const ir::Memory& memory : lowered_.memories) {
    MemoryUse& use = uses_[number];
    use.is_exchanged = spans[number++] && use.is_written && memory.space == ir::Space::global &&
                       memory.access == ir::Access::read_write;
  }
}

std::string ShaderDialect::expression(const Spelling& s) {
  const ir::Instruction& instruction = s.instruction;
  switch (instruction.op) {
    case Op::constant: return literal(instruction.immediate, instruction.type.dtype);
    case Op::parameter: return "arguments." + s.names.parameters[instruction.immediate];
    case Op::pack: return vector(s);
    case Op::extract:
      return lane(s.operands[0], s.source(0).type, std::to_string(instruction.variant));
    case Op::load:
    case Op::store: return access(s);
    case Op::abs:
      if (is_integer(s.operand_dtype()) && !is_signed_integer(s.operand_dtype())) {
        return s.operands[0];
      }
      return operation(s);
    default: return operation(s);
  }
}

std::string ShaderDialect::access(const Spelling& s) {
  if (uses_[s.instruction.immediate].has_atomics) return atomic_access(s, place(s));
  return s.instruction.op == Op::load ? place(s) : text("{} = {}", place(s), s.bare[1]);
}

std::string ShaderDialect::lane(const std::string& of, ir::Type /*vector_type*/,
                                const std::string& index) {
  const bool is_number = index.size() == 1 && index[0] >= '0' && index[0] <= '3';
  return is_number ? text("{}.{}", of, "xyzw"[index[0] - '0']) : text("{}[{}]", of, index);
}

std::string ShaderDialect::place(const Spelling& s) {
  const ir::Memory& memory = lowered_.memories[s.instruction.immediate];
  const ir::Type element = uses_[s.instruction.immediate].element;
  const int shift = std::countr_zero(element.lanes);
  std::string slot = s.bare[0];
  std::string within;
  if (s.source(0).op == Op::constant) {
    // Compilers refuse a constant index out of bounds, even behind the check that rules it out.
    const Bits limit = memory.space == ir::Space::global ? highest(int32) : memory.count;
    const Bits index = s.source(0).immediate < limit ? s.source(0).immediate : 0;
    slot = std::to_string(index >> shift);
    within = std::to_string(index % element.lanes);
  } else {
    const bool is_wide = size_of(s.operand_dtype()) == 8;
    const Dtype dtype = is_wide ? uint32 : s.operand_dtype();
    const std::string index = is_wide ? text("{}({})", type({uint32}), slot) : s.operands[0];
    if (is_wide || shift > 0) slot = shift == 0 ? index : text("{} >> {}", index, shift);
    within = text("{} & {}", index, literal(element.lanes - 1, dtype));
  }
  std::string whole = text("{}[{}]", s.memory(), slot);
  const bool takes_lane = s.instruction.op == Op::load && s.instruction.type != element;
  return takes_lane ? lane(whole, element, within) : whole;
}

std::string ShaderDialect::helper(std::string name, const std::string& definition) {
  if (std::ranges::find(definitions_, definition) == definitions_.end()) {
    definitions_.push_back(definition);
    helpers_ += definition + "\n";
  }
  return name;
}

std::int64_t ShaderDialect::length_of(std::size_t memory) const {
  return ceil_div(lowered_.memories[memory].count, uses_[memory].element.lanes);
}

bool ShaderDialect::has(Op op) const {
  return std::ranges::find(lowered_.code, op, &ir::Instruction::op) != lowered_.code.end();
}

bool ShaderDialect::exchanges_through_buffers() const {
  return std::ranges::any_of(uses_, &MemoryUse::is_exchanged);
}

std::optional<std::string> float_digits(Bits bits, Dtype dtype) {
  const double value = to_double(bits, dtype);
  const bool is_normal =
      dtype == float32 ? std::isnormal(from_bits<float>(bits)) : std::isnormal(value);
  if (!is_normal && bits != 0) return std::nullopt;
  std::string digits = element_text(bits, dtype);
  // Compilers read a `double` first. That misreads one shortest form, and the greatest overflows.
  constexpr float misread = 7.038531e-26F;
  if (std::abs(value) == misread || std::abs(value) == std::numeric_limits<float>::max()) {
    digits = text("{}", value);
  }
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

std::string signed_literal(const std::string& digits) {
  return digits.starts_with('-') ? "(" + digits + ")" : digits;
}

bool is_sized_type_name(std::string_view identifier, std::string_view stems) {
  const std::size_t digit = identifier.find_first_of("123468");
  return digit != std::string_view::npos && is_listed(identifier.substr(0, digit), stems);
}

}  // namespace plait::codegen
