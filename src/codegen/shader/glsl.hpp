#pragma once

#include "codegen/shader/shader_dialect.hpp"

namespace plait::codegen {

class GlslDialect : public ShaderDialect {
 public:
  [[nodiscard]] bool is_reserved(std::string_view identifier) const override;
  std::string type(ir::Type type) override;
  std::string declaration(ir::Type of, const std::string& name, bool is_mutable) override;
  [[nodiscard]] bool may_inline(const ir::Instruction& value,
                                const ir::Instruction& user) const override;
  std::string program(const NamedKernel& names, const std::string& body) override;

 protected:
  std::string operation(const Spelling& s) override;
  /// The uniform block of the parameters, if there are any.
  std::string arguments(const NamedKernel& names, std::string_view layout);
  std::string bitcast_function(Dtype from, Dtype to);

 private:
  /// Of the scalar, and the prefix of its vectors.
  static std::pair<std::string_view, std::string_view> names_of(Dtype dtype);
  static bool can_be_precise(ir::Type type);
  [[nodiscard]] bool depends_on_float_rules(const ir::Instruction& value) const;
  [[nodiscard]] std::string preamble() const;
  [[nodiscard]] std::string_view qualifiers(std::size_t memory) const;
  std::string literal(Bits bits, Dtype dtype) override;
  std::string atomic_access(const Spelling& s, const std::string& place) override;
  std::string shuffle(const Spelling& s);
  std::string is_nan(Dtype dtype);
  std::string arithmetic(const Spelling& s);
  [[nodiscard]] std::size_t extra_argument_bytes() const override {
    return options().reorders_products ? sizeof(float) : 0;
  }
};

}  // namespace plait::codegen
