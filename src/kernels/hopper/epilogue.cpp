// A thread's sums are pairs scattered over two rows, which suits no access to global memory. There
// are two ways out. A simple expression is computed right there, and its 16-bit results are laid
// out in shared memory for the copy engine. For any other, the sums themselves pass through shared
// memory, so that each thread gets adjacent columns and can load and store whole vectors.
#include "kernels/hopper/epilogue.hpp"

#include <algorithm>

namespace plait::kernels::hopper {
namespace {

constexpr int chunk_elements = warp_rows * Epilogue::chunk_columns;
constexpr int sums_per_chunk = chunk_elements / warp_threads;
constexpr int box_bytes = warp_rows * line_bytes;
constexpr int boxes = Epilogue::bytes_per_warp / box_bytes;
/// Narrower runs are too many to hold, and are taken in a loop.
constexpr int least_held_width = 4;

std::optional<TiledArray> engine_target(const Expression& output, MatrixGroups groups) {
  constexpr int most_vectors = 2;
  const int row_axis = output.last_axis(groups.lines);
  const int column_axis = output.last_axis(groups.line);
  if (output.stores.size() != 1 || row_axis < 0 || column_axis < 0) return std::nullopt;
  int vectors = 0;
  for (const Term& term : output.terms) {
    if (term.kind != Term::Kind::load) continue;
    const bool is_matrix = term.at.strides[row_axis] != 0 && term.at.strides[column_axis] != 0;
    if (is_matrix || !term.at.parts.empty() || ++vectors > most_vectors) return std::nullopt;
  }
  const Store& store = output.stores[0];
  if ((store.dtype != float16 && store.dtype != bfloat16) ||
      output.axes[column_axis].extent % 2 != 0) {
    return std::nullopt;
  }
  return as_tiled(output, groups, store.slot, store.dtype, store.at);
}

/// The place of a staged sum. Permuting the pieces of 16 bytes keeps both the writing of pairs and
/// the reading of vectors free of bank conflicts.
k::Value staged(k::Value warp, k::Value row, k::Value column) {
  const k::Value twist = (row & 3) << 3 ^ (column >> 3 & 4);
  return warp * chunk_elements + row * Epilogue::chunk_columns + (column ^ twist);
}

}  // namespace

Epilogue::Epilogue(Writer& writer, const Expression& output, MatrixGroups groups, int warps)
    : emitter_(writer, output),
      groups_(groups),
      lanes_(widest_lanes(output, groups.line)),
      rows_(writer.size("rows", output.extent(groups.lines))),
      columns_(writer.size("columns", output.extent(groups.line))),
      staging_(tile_memory("staging", float32, warps * bytes_per_warp)) {
  const auto target = engine_target(output, groups);
  if (target && writer.caps().cuda_architecture >= 90) {
    copier_.emplace(writer, *target, warp_rows, ir::Access::write);
    lanes_.width = 2;
  }
}

double Epilogue::cycles(const Expression& output, MatrixGroups groups, int elements) {
  constexpr double instructions_per_cycle = 100;
  int cost = engine_target(output, groups) ? 2 : 10;
  for (const Term& term : output.terms) {
    cost += term.function != nullptr ? term.function->cost : term.kind == Term::Kind::load ? 2 : 0;
  }
  return elements * cost / instructions_per_cycle;
}

/// Past an edge it repeats the last run, whose results are then dropped.
Point Epilogue::point_at(Corner corner, k::Value row, k::Value column) {
  std::vector<k::Value> indices(3);
  indices[groups_.stack] = corner.matrix;
  indices[groups_.lines] = min(corner.row + row, rows_.read() - 1);
  indices[groups_.line] = min(corner.column + column, columns_.read() - lanes_.width);
  return {emitter_, indices, lanes_};
}

Epilogue::Run Epilogue::run_at(Corner corner, k::Value row, k::Value column) {
  Run run{row, column, point_at(corner, row, column)};
  run.point.start_loads();
  return run;
}

Epilogue::Run Epilogue::run_across(Corner corner, k::Operand step) {
  const k::Value element = (step * warp_threads + k::subgroup_lane()) * lanes_.width;
  return run_at(corner, element >> 6, element & (chunk_columns - 1));
}

std::vector<Epilogue::Run> Epilogue::prepare(Corner corner) {
  std::vector<Run> runs;
  const k::Value lane = k::subgroup_lane();
  for (int step = 0; step < sums_per_chunk / lanes_.width; ++step) {
    if (copier_) {
      runs.push_back(run_at(corner, (lane >> 2) + step % 2 * 8, (lane & 3) * 2 + step / 2 * 8));
    } else if (lanes_.width >= least_held_width) {
      runs.push_back(run_across(corner, step));
    }
  }
  return runs;
}

void Epilogue::prefetch(Corner corner, int columns) {
  const Expression& output = emitter_.expression();
  const LaneAnalysis analysis(output, lanes_);
  const k::Value lane = k::subgroup_lane();
  for (const Term& term : output.terms) {
    if (term.kind != Term::Kind::load || analysis.of(term.at) != Motion::dense ||
        !term.at.parts.empty()) {
      continue;
    }
    const int line = line_bytes / static_cast<int>(size_of(term.dtype));
    for (int first = 0; first < columns; first += 2 * line) {
      Point point =
          point_at(corner, lane >> 1, min(first + (lane & 1) * line, std::max(columns - line, 0)));
      const k::Memory source = emitter_.writer().input(term.slot, term.dtype);
      k::intrinsic({"prefetch"}, {address(source, point.evaluate(term.at))});
    }
  }
}

void Epilogue::store(k::Value warp, Corner corner, int columns, FunctionRef<k::Value(int)> sum) {
  const auto chunk_corner = [&](int chunk) {
    return Corner{corner.matrix, corner.row, corner.column + chunk * chunk_columns};
  };
  const int chunks = columns / chunk_columns;
  std::vector<Run> next = prepare(corner);
  for (int chunk = 0; chunk < chunks; ++chunk) {
    // The next chunk's loads are in flight while this one is stored.
    std::vector<Run> runs = std::move(next);
    next = chunk + 1 < chunks ? prepare(chunk_corner(chunk + 1)) : std::vector<Run>{};
    const auto in_chunk = [&](int index) { return sum(chunk * sums_per_chunk + index); };
    if (copier_) {
      store_by_engine(warp, chunk_corner(chunk), chunk, runs, in_chunk);
    } else {
      store_by_threads(warp, chunk_corner(chunk), runs, in_chunk);
    }
  }
}

void Epilogue::store_by_engine(k::Value warp, Corner corner, int chunk, std::vector<Run>& runs,
                               FunctionRef<k::Value(int)> sum) {
  const Store& target = emitter_.expression().stores[0];
  std::vector<k::Value> words;
  for (int index = 0; Run & run : runs) {
    run.point.define_result(std::vector{sum(index), sum(index + 1)});
    const LaneValues& pair = run.point.value(target.value);
    words.push_back(pack_pair(target.dtype, cast(pair[0], float32), cast(pair[1], float32)));
    index += 2;
  }
  k::intrinsic({"copies_wait_read", {chunk == 0 ? 0 : boxes - 1}});
  k::intrinsic({"warp_barrier"});
  const k::Value box = shared_offset(staging_) + warp * bytes_per_warp + chunk % boxes * box_bytes;
  const k::Value lane = k::subgroup_lane();
  const k::Value first_piece = (lane & 15) * line_bytes + ((lane >> 4 ^ (lane & 7)) << 4);
  for (int at = 0; at < std::ssize(words); at += 4) {
    k::intrinsic({"store_matrices"}, {box + (first_piece ^ at * 8), words[at], words[at + 1],
                                      words[at + 2], words[at + 3]});
  }
  k::intrinsic({"publish_shared"});
  k::intrinsic({"warp_barrier"});
  in_one_lane([&] {
    copier_->store(box, copier_->matrix(corner.matrix), corner.row, corner.column);
    k::intrinsic({"copies_commit"});
  });
}

void Epilogue::store_by_threads(k::Value warp, Corner corner, std::vector<Run>& runs,
                                FunctionRef<k::Value(int)> sum) {
  const k::Value lane = k::subgroup_lane();
  k::intrinsic({"warp_barrier"});
  for (int index = 0; index < sums_per_chunk; index += 2) {
    const k::Value row = (lane >> 2) + index / 2 % 2 * 8;
    staging_.store_vector(staged(warp, row, (lane & 3) * 2 + index / 4 * 8),
                          std::vector{sum(index), sum(index + 1)});
  }
  k::intrinsic({"warp_barrier"});
  const auto complete = [&](Run run) {
    std::vector<k::Value> sums;
    for (int first = 0; first < lanes_.width; first += 4) {
      const auto piece = staging_.load_vector(staged(warp, run.row, run.column + first),
                                              std::min(lanes_.width, 4));
      sums.insert(sums.end(), piece.begin(), piece.end());
    }
    run.point.define_result(sums);
    for (const Store& store : emitter_.expression().stores) run.point.value(store.value);
    when(corner.row + run.row < rows_ && corner.column + run.column < columns_,
         [&] { run.point.store_all(); });
  };
  for (Run& run : runs) complete(std::move(run));
  if (runs.empty()) {
    k::for_range(sums_per_chunk / lanes_.width,
                 [&](k::Value step) { complete(run_across(corner, step)); }, {.unroll = 2});
  }
}

void Epilogue::finish() const {
  if (copier_) k::intrinsic({"copies_wait_read", {0}});
}

}  // namespace plait::kernels::hopper
