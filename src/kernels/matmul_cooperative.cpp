#include "kernels/matmul_cooperative.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "base/layout.hpp"
#include "kernels/emitter.hpp"
#include "kernels/map.hpp"
#include "plait/k/matrix.hpp"

namespace plait::kernels {
namespace {

/// Elements in 16 bytes: the widest access, and the padding that puts successive lines of a tile on
/// different banks of shared memory.
constexpr int vector_elements = 8;

/// Counted in fragments, the matrices that the device multiplies.
struct Arrangement {
  struct Side {
    int subgroups;
    int fragments;  // for each subgroup
  };
  Side m;
  Side n;
  int depth;  // of K in one stage
  /// With two, a step needs one barrier. With one it needs two, but the tiles can be larger.
  int stages;
  /// The share of the matrix units' peak that it is expected to reach on a large product.
  double efficiency;
};

constexpr std::array arrangements = std::to_array<Arrangement>({
    {{2, 4}, {2, 4}, 4, 1, 0.33},
    {{2, 4}, {2, 4}, 2, 2, 0.29},
    {{2, 4}, {4, 4}, 2, 1, 0.28},
    {{4, 4}, {2, 4}, 2, 1, 0.27},
    {{2, 4}, {2, 4}, 2, 1, 0.26},
    {{2, 2}, {2, 2}, 4, 1, 0.20},
    {{2, 1}, {2, 1}, 4, 1, 0.10},
});

/// One operand's part of an arrangement, in elements.
struct Panel {
  k::MatrixUse use;
  int fragment_outer;
  int fragment_depth;
  int outer;
  int depth;
  /// Tiles keep the operand's own order, so that they are filled with whole vectors.
  bool along_k;

  [[nodiscard]] int line() const { return along_k ? depth : outer; }
  [[nodiscard]] int pitch() const { return line() + vector_elements; }
  [[nodiscard]] int stage_elements() const { return (along_k ? outer : depth) * pitch(); }
};

struct Tiling {
  Tiling(const Matmul& matmul, const Arrangement& how, const hal::MatrixProduct& unit, int width)
      : arrangement(how),
        product(unit),
        subgroup_size(width),
        a(panel(matmul.a, k::MatrixUse::left, unit.rows, how.m)),
        b(panel(matmul.b, k::MatrixUse::right, unit.columns, how.n)) {}

  [[nodiscard]] Panel panel(const Expression& operand, k::MatrixUse use, int fragment,
                            Arrangement::Side side) const {
    return {use,
            fragment,
            product.depth,
            side.subgroups * side.fragments * fragment,
            arrangement.depth * product.depth,
            contiguous_elements(operand, Matmul::inner_group) >=
                contiguous_elements(operand, Matmul::outer_group)};
  }

  [[nodiscard]] int subgroups() const { return arrangement.m.subgroups * arrangement.n.subgroups; }
  [[nodiscard]] int threads() const { return subgroups() * subgroup_size; }
  [[nodiscard]] int fragment_sums() const { return product.rows * product.columns; }

  [[nodiscard]] bool fits(const hal::Caps& caps) const {
    const int shared_bytes = arrangement.stages * (a.stage_elements() + b.stage_elements()) * 2 +
                             subgroups() * fragment_sums() * 4;
    return threads() <= caps.max_group_threads && shared_bytes <= caps.shared_bytes &&
           std::min(a.outer, b.outer) * a.depth >= threads() && fragment_sums() >= subgroup_size;
  }

  Arrangement arrangement;
  hal::MatrixProduct product;
  int subgroup_size;
  Panel a;
  Panel b;
};

/// Moves one operand's tiles from its expression to shared memory, and from there to fragments.
class PanelLoader {
 public:
  PanelLoader(Writer& writer, const Expression& operand, const Tiling& tiling, const Panel& panel,
              k::Value batch, k::Value first_outer)
      : emitter_(writer, operand),
        panel_(panel),
        threads_(tiling.threads()),
        shared_(k::shared_memory("tile", tiling.product.dtype,
                                 std::int64_t{tiling.arrangement.stages} * panel.stage_elements())),
        batch_(batch),
        first_outer_(first_outer),
        outer_count_(writer.size("outer_count", operand.extent(Matmul::outer_group))) {
    const int per_thread = panel.outer * panel.depth / threads_;
    lanes_ = widest_lanes(operand, panel.along_k ? Matmul::inner_group : Matmul::outer_group,
                          std::min(vector_elements, per_thread));
    runs_ = per_thread / lanes_.width;
  }

  /// This thread's share of the tile that starts at `first_k`. A tile that may pass the end of K is
  /// given `k_count`, and has zeros there.
  std::vector<k::Value> fetch(k::Value first_k, std::optional<k::Value> k_count = {}) {
    const int width = lanes_.width;
    const k::Value last_outer = outer_count_.read() - (panel_.along_k ? 1 : width);
    std::vector<k::Value> fetched;
    for (int run = 0; run < runs_; ++run) {
      const auto [line, within] = place(run);
      const k::Value at_k = first_k + (panel_.along_k ? within : line);
      // Rows past the edge repeat the last one; their results are never stored.
      Point point(emitter_,
                  {batch_, min(first_outer_ + (panel_.along_k ? line : within), last_outer),
                   k_count ? min(at_k, *k_count - (panel_.along_k ? width : 1)) : at_k},
                  lanes_);
      const LaneValues& values = point.value(emitter_.expression().value);
      for (int lane = 0; lane < width; ++lane) {
        const k::Value value = cast(values[lane], shared_.dtype());
        fetched.push_back(k_count ? select(at_k < *k_count, value, 0) : value);
      }
    }
    return fetched;
  }

  void commit(std::span<const k::Value> fetched, k::Value stage) const {
    for (int run = 0; run < runs_; ++run) {
      const auto [line, within] = place(run);
      shared_.store_vector(
          stage * panel_.stage_elements() + line * panel_.pitch() + within,
          fetched.subspan(static_cast<std::size_t>(run) * lanes_.width, lanes_.width));
    }
  }

  /// The fragment at these positions of the tile, counted in fragments.
  [[nodiscard]] k::Matrix fragment(k::Value stage, k::Value outer, int depth) const {
    const bool is_left = panel_.use == k::MatrixUse::left;
    k::Matrix matrix(panel_.use, shared_.dtype(),
                     is_left ? panel_.fragment_outer : panel_.fragment_depth,
                     is_left ? panel_.fragment_depth : panel_.fragment_outer);
    const int outer_step = panel_.fragment_outer * (panel_.along_k ? panel_.pitch() : 1);
    const int depth_step = panel_.fragment_depth * (panel_.along_k ? 1 : panel_.pitch());
    matrix.load(
        shared_, stage * panel_.stage_elements() + outer * outer_step + depth * depth_step,
        panel_.pitch(),
        is_left == panel_.along_k ? k::MatrixLayout::row_major : k::MatrixLayout::column_major);
    return matrix;
  }

 private:
  /// The line of the tile in which a run of this thread lies, and where in the line it starts.
  [[nodiscard]] std::pair<k::Value, k::Value> place(int run) const {
    const auto runs_in_line = static_cast<unsigned>(panel_.line() / lanes_.width);
    const k::Value number = k::local_id() + run * threads_;
    return {number >> std::countr_zero(runs_in_line),
            (number & static_cast<int>(runs_in_line - 1)) * lanes_.width};
  }

  Emitter emitter_;
  Panel panel_;
  int threads_;
  k::Memory shared_;
  k::Value batch_;
  k::Value first_outer_;
  Size outer_count_;
  Lanes lanes_;
  int runs_;
};

struct Corner {
  k::Value batch;
  k::Value row;
  k::Value column;
};

/// Groups that run together take a band of a few rows of tiles, whose operands stay in the cache.
Corner corner_of_group(Writer& writer, std::int64_t row_tiles, std::int64_t column_tiles,
                       const Tiling& tiling) {
  const std::int64_t band_rows = std::min<std::int64_t>(row_tiles & -row_tiles, 8);
  const auto [strip, in_band] =
      writer.divisor("band", band_rows).divide(writer.index(k::group_id()));
  const auto [band, column] = writer.divisor("column_tiles", column_tiles).divide(strip);
  const auto [batch, row] = writer.divisor("row_tiles", row_tiles)
                                .divide(band * writer.size("band_rows", band_rows) + in_band);
  return {batch, row * tiling.a.outer, column * tiling.b.outer};
}

/// Only the device knows which thread holds which sum, so each fragment passes through shared
/// memory on its way to the epilogue. `corner` is the subgroup's.
void store_outputs(Writer& writer, const Expression& output, const Tiling& tiling,
                   k::Value subgroup, Corner corner, const std::vector<k::Matrix>& sums) {
  const hal::MatrixProduct& product = tiling.product;
  const k::Memory passing =
      k::shared_memory("sums", float32, std::int64_t{tiling.subgroups()} * tiling.fragment_sums());
  const k::Value own = subgroup * tiling.fragment_sums();
  const int per_thread = tiling.fragment_sums() / tiling.subgroup_size;
  const Lanes lanes =
      widest_lanes(output, Matmul::inner_group, std::min(vector_elements, per_thread));
  Emitter emitter(writer, output);
  const Size rows = writer.size("rows", output.extent(Matmul::outer_group));
  const Size columns = writer.size("columns", output.extent(Matmul::inner_group));
  const int across = tiling.arrangement.n.fragments;
  for (int index = 0; index < std::ssize(sums); ++index) {
    if (index > 0) k::barrier();
    sums[index].store(passing, own, product.columns);
    k::barrier();
    for (int run = 0; run < per_thread / lanes.width; ++run) {
      const k::Value at = (k::subgroup_lane() + run * tiling.subgroup_size) * lanes.width;
      const k::Value row = corner.row + at / product.columns + index / across * product.rows;
      const k::Value column =
          corner.column + at % product.columns + index % across * product.columns;
      when(row < rows && column < columns, [&] {
        Point point(emitter, {corner.batch, row, column}, lanes);
        point.define_result(passing.load_vector(own + at, lanes.width));
        point.store_all();
      });
    }
  }
}

void write_kernel(const Matmul& matmul, const Tiling& tiling, Program& program) {
  const Arrangement& how = tiling.arrangement;
  const hal::MatrixProduct& product = tiling.product;
  const std::int64_t row_tiles = ceil_div(matmul.m, tiling.a.outer);
  const std::int64_t column_tiles = ceil_div(matmul.n, tiling.b.outer);
  Writer writer(program, "matmul_cooperative", {.group_size = {tiling.threads(), 1, 1}},
                matmul.index_dtype());
  const Corner corner = corner_of_group(writer, row_tiles, column_tiles, tiling);
  PanelLoader a(writer, matmul.a, tiling, tiling.a, corner.batch, corner.row);
  PanelLoader b(writer, matmul.b, tiling, tiling.b, corner.batch, corner.column);
  const k::Value subgroup = k::local_id() / tiling.subgroup_size;
  const k::Value first_row = subgroup / how.n.subgroups * how.m.fragments;
  const k::Value first_column = subgroup % how.n.subgroups * how.n.fragments;

  std::vector<k::Matrix> sums;
  for (int index = 0; index < how.m.fragments * how.n.fragments; ++index) {
    sums.emplace_back(k::MatrixUse::accumulator, float32, product.rows, product.columns).fill(0);
  }
  const auto multiply = [&](k::Value stage) {
    for (int depth = 0; depth < how.depth; ++depth) {
      std::vector<k::Matrix> rights;
      rights.reserve(how.n.fragments);
      for (int j = 0; j < how.n.fragments; ++j) {
        rights.push_back(b.fragment(stage, first_column + j, depth));
      }
      for (int i = 0; i < how.m.fragments; ++i) {
        const k::Matrix left = a.fragment(stage, first_row + i, depth);
        for (int at = i * how.n.fragments; const k::Matrix& right : rights) {
          sums[at++].multiply_add(left, right);
        }
      }
    }
  };

  // The last tile of K is the only one that may be ragged. It goes first, so the loop has no tests.
  const k::Value k_count = writer.size("depth", matmul.k).read();
  const k::Value last_k =
      writer.size("last", (matmul.k - 1) / tiling.a.depth * tiling.a.depth).read();
  const k::Value zero = k::cast(0, int32);
  a.commit(a.fetch(last_k, k_count), zero);
  b.commit(b.fetch(last_k, k_count), zero);
  const k::Variable stage(0, "stage");
  const auto step = [&](k::Value first_k) {
    // Measured on an H200, these loads are faster before the barrier than after it.
    const auto next_a = a.fetch(first_k);
    const auto next_b = b.fetch(first_k);
    const k::Value current = how.stages == 1 ? zero : stage.read();
    const k::Value next = current ^ (how.stages - 1);
    k::barrier();
    multiply(current);
    if (how.stages == 1) k::barrier();
    a.commit(next_a, next);
    b.commit(next_b, next);
    stage.assign(next);
  };
  for_range(0, last_k, tiling.a.depth, step, {.unroll = 1});
  k::barrier();
  multiply(stage.read());
  store_outputs(writer, matmul.output, tiling, subgroup,
                {corner.batch, corner.row + first_row * product.rows,
                 corner.column + first_column * product.columns},
                sums);
  writer.launch(matmul.batch * row_tiles * column_tiles);
}

/// Lines that start in the middle of a cache's sectors take nearly twice as long to fetch. An
/// operand that many tiles read is worth copying into lines that do not.
Expression with_aligned_lines(Expression operand, const Panel& panel, std::int64_t rereads,
                              Program& program) {
  constexpr std::int64_t sector_elements = 16;
  constexpr std::int64_t least_rereads = 8;
  const int line = panel.along_k ? Matmul::inner_group : Matmul::outer_group;
  const int lines = panel.along_k ? Matmul::outer_group : Matmul::inner_group;
  const std::int64_t pitch = round_up(operand.extent(line), 4 * sector_elements);
  const std::int64_t matrix = operand.extent(lines) * pitch;
  const std::int64_t elements = operand.extent(Matmul::batch_group) * matrix;
  const Dtype dtype = operand.terms[operand.value].dtype;
  if (operand.extent(line) % sector_elements != vector_elements || rereads < least_rereads ||
      std::cmp_greater(elements * size_of(dtype), program.caps().max_buffer_bytes)) {
    return operand;
  }
  Affine at = operand.flat_index(line);
  at.add(operand.flat_index(lines), pitch);
  at.add(operand.flat_index(Matmul::batch_group), matrix);
  const Slot slot = program.scratch(dtype, elements);
  Expression copy{.axes = operand.axes, .terms = {}, .stores = {}};
  copy.value = copy.add({.kind = Term::Kind::load, .dtype = dtype, .slot = slot, .at = at});
  operand.stores = {{slot, dtype, std::exchange(operand.value, -1), at}};
  build_map(std::move(operand), program);
  return copy;
}

void build(Matmul matmul, const Tiling& tiling, Program& program) {
  matmul.a = with_aligned_lines(matmul.a, tiling.a, matmul.n / tiling.b.outer, program);
  matmul.b = with_aligned_lines(matmul.b, tiling.b, matmul.m / tiling.a.outer, program);
  write_kernel(matmul, tiling, program);
}

/// The best fitting of the device's products that hold both operands exactly.
const hal::MatrixProduct* product_for(const Matmul& matmul, const hal::Caps& caps) {
  const auto volume = [](const hal::MatrixProduct& p) { return p.rows * p.columns * p.depth; };
  // The arrangements are made for this shape. Larger fragments leave room for too few of them.
  const auto misfit = [&](const hal::MatrixProduct& p) {
    return std::abs(volume(p) - 16 * 16 * 16);
  };
  const hal::MatrixProduct* best = nullptr;
  for (const hal::MatrixProduct& product : caps.matrix_products) {
    const auto holds = [&](const Expression& operand) {
      const Dtype dtype = operand.terms[operand.value].dtype;
      return dtype == product.dtype || dtype == float8_e4m3 || dtype == float8_e5m2;
    };
    const bool is_regular =
        std::has_single_bit(static_cast<unsigned>(volume(product))) &&
        std::min({product.rows, product.columns, product.depth}) >= vector_elements;
    if (holds(matmul.a) && holds(matmul.b) && is_regular &&
        (best == nullptr || misfit(product) < misfit(*best))) {
      best = &product;
    }
  }
  return best;
}

double cycles(const Matmul& matmul, const Tiling& tiling, const hal::Caps& caps) {
  constexpr double products_per_cycle = 2048;
  constexpr double stage_latency = 500;
  const std::int64_t tiles =
      matmul.batch * ceil_div(matmul.m, tiling.a.outer) * ceil_div(matmul.n, tiling.b.outer);
  const auto stages = static_cast<double>(ceil_div(matmul.k, tiling.a.depth) + 2);
  const auto stage_products = static_cast<double>(ceil_div(tiles, caps.compute_units) *
                                                  tiling.a.outer * tiling.b.outer * tiling.a.depth);
  const double stage_cycles = stage_products / products_per_cycle / tiling.arrangement.efficiency;
  return launch_cycles + stages * std::max(stage_cycles, stage_latency);
}

}  // namespace

void add_cooperative_matmuls(const Matmul& matmul, Program& program, Candidates& candidates) {
  const hal::Caps& caps = program.caps();
  const hal::MatrixProduct* product = product_for(matmul, caps);
  if (product == nullptr || matmul.accumulator != float32) return;
  for (const Arrangement& arrangement : arrangements) {
    const Tiling tiling(matmul, arrangement, *product, caps.subgroup_size);
    if (!tiling.fits(caps)) continue;
    candidates.push_back({cycles(matmul, tiling, caps),
                          [&matmul, &program, tiling] { build(matmul, tiling, program); }});
  }
}

}  // namespace plait::kernels
