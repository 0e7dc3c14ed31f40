/* A ragged dot: consecutive groups of rows, whose sizes are data, each meet a matrix of their own.
 *
 * Each group's rows are cut into tiles of one size, of which the last may be short. However the
 * sizes fall, the tiles are at most so many, and each is one member of a batched dot:
 *
 *     rows    | group 0       | 1 | group 2           |
 *     tiles   |  0  |  1  | 2 | 3 |  4  |  5  |  6  |7|      */
#include "base/numeric.h"
#include "graph/build/shorthand.h"
#include "graph/hlo/step.h"

enum {
    SHORTEST_TILE = 16,
    LONGEST_TILE = 1024,
    ROWS_PER_FETCH = 200 /* so many rows take as long to multiply as their matrix takes to load */
};

typedef struct tiling {
    int64_t rows, groups, tile, count;
    graph_id first_rows, row_ends;   /* by group */
    graph_id first_tiles, tile_ends; /* by group */
} tiling;

/* The slices of `array` along its first dimension. */
static graph_id take(graph_build *b, graph_id array, graph_id indices) {
    const graph_shape *shape = graph_shape_of(b, array);
    int rank = graph_shape_of(b, indices)->rank;
    graph_general_indexing how = {
        .indexing = {.collapsed_dims = *DIMS(0), .index_map = *DIMS(0), .slice_sizes = *DIMS(1)},
        .index_vector_dimension = rank};
    for (int d = 1; d < shape->rank; d++) {
        graph_dims_append(b, &how.indexing.window_dims, rank + d - 1);
        graph_dims_append(b, &how.indexing.slice_sizes, shape->dims[d]);
    }
    return graph_build_gather(b, array, graph_build_stored(b, indices), how);
}

static graph_id running_sum(graph_build *b, graph_id x) {
    return graph_build_scan(b, GRAPH_ADD, x, (graph_scan){.dimension = 0});
}

static int64_t most_tiles(int64_t rows, int64_t groups, int64_t tile) {
    return MIN((rows + groups * (tile - 1)) / tile, rows);
}

/* Longer tiles leave more rows spare, and shorter ones load the matrices more often. */
static int64_t cheapest_tile(int64_t rows, int64_t groups) {
    int64_t best = SHORTEST_TILE;
    for (int64_t tile = best; tile <= LONGEST_TILE; tile *= 2)
        if (most_tiles(rows, groups, tile) * (tile + ROWS_PER_FETCH) <
            most_tiles(rows, groups, best) * (best + ROWS_PER_FETCH))
            best = tile;
    return best;
}

static tiling tiling_of(graph_build *b, graph_id sizes, int64_t rows) {
    tiling t = {.rows = rows, .groups = graph_shape_of(b, sizes)->dims[0]};
    t.tile = cheapest_tile(rows, t.groups);
    t.count = most_tiles(rows, t.groups, t.tile);
    int shift = __builtin_ctzll((uint64_t)t.tile);
    sizes = WITH(MINIMUM, WITH(MAXIMUM, CONVERT(S32, sizes), 0), (double)rows);
    graph_id ends = running_sum(b, sizes);
    t.row_ends = WITH(MINIMUM, ends, (double)rows);
    t.first_rows = WITH(MINIMUM, BINARY(SUBTRACT, ends, sizes), (double)rows);
    sizes = WITH(MAXIMUM, BINARY(SUBTRACT, t.row_ends, t.first_rows), 0);
    graph_id tiles = WITH(SHIFT_RIGHT_LOGICAL, WITH(ADD, sizes, (double)t.tile - 1), shift);
    t.tile_ends = running_sum(b, tiles);
    t.first_tiles = BINARY(SUBTRACT, t.tile_ends, tiles);
    return t;
}

/* For each of `count` places, the value of the group that it lies in; 0 past the last group. */
static graph_id of_own_group(graph_build *b, graph_id values, graph_id firsts, graph_id ends,
                             int64_t count) {
    const graph_shape *pairs = SHAPE(S32, count, graph_shape_of(b, values)->dims[0]);
    graph_id places = graph_build_iota(b, pairs, 0);
    graph_id is_outside = BINARY(OR, RELATE(LT, places, BROADCAST(firsts, pairs, 1)),
                                 RELATE(GE, places, BROADCAST(ends, pairs, 1)));
    return REDUCE(ADD, REPLACE(BROADCAST(values, pairs, 1), is_outside, 0), 1);
}

static graph_id of_own_tile(graph_build *b, const tiling *t, graph_id values) {
    return of_own_group(b, values, t->first_tiles, t->tile_ends, t->count);
}

static graph_id groups_of_tiles(graph_build *b, const tiling *t) {
    return of_own_tile(b, t, graph_build_iota(b, SHAPE(S32, t->groups), 0));
}

/* By group: how much further on its rows lie among the tiles. */
static graph_id shifts(graph_build *b, const tiling *t) {
    return BINARY(SUBTRACT, WITH(MULTIPLY, t->first_tiles, (double)t->tile), t->first_rows);
}

/* [tile, place]: which row is there. Past a group's end it is some other. */
static graph_id rows_of_tiles(graph_build *b, const tiling *t) {
    const graph_shape *shape = SHAPE(S32, t->count, t->tile);
    graph_id places =
        graph_build_reshape(b, graph_build_iota(b, SHAPE(S32, t->count * t->tile), 0), shape);
    return BINARY(SUBTRACT, places, BROADCAST(of_own_tile(b, t, shifts(b, t)), shape, 0));
}

/* [row, k] and [group, k, n] give [row, n], which is 0 past the last group. */
static graph_id by_rows(graph_build *b, graph_id x, graph_id matrices, graph_id sizes,
                        graph_type type) {
    tiling t = tiling_of(b, sizes, graph_shape_of(b, x)->dims[0]);
    int64_t columns = graph_shape_of(b, matrices)->dims[2];
    graph_dot dot = {*DIMS(0), *DIMS(0), *DIMS(2), *DIMS(1)};
    graph_id tiles = graph_build_dot(b, take(b, x, rows_of_tiles(b, &t)),
                                     take(b, matrices, groups_of_tiles(b, &t)), &dot, type);
    graph_id rows = graph_build_iota(b, SHAPE(S32, t.rows), 0);
    graph_id places =
        BINARY(ADD, rows, of_own_group(b, shifts(b, &t), t.first_rows, t.row_ends, t.rows));
    graph_id result = take(b, RESHAPE(tiles, t.count * t.tile, columns), places);
    graph_id total = graph_build_spread(b, REDUCE(MAXIMUM, t.row_ends, 0), SHAPE(S32, t.rows));
    return REPLACE(result, BROADCAST(RELATE(GE, rows, total), SHAPE(PRED, t.rows, columns), 0), 0);
}

static graph_id rows_or_zeros(graph_build *b, graph_id x, graph_id rows, graph_id is_spare) {
    graph_id taken = take(b, x, rows);
    return REPLACE(taken, BROADCAST(is_spare, graph_shape_of(b, taken), 0, 1), 0);
}

/* [row, m] and [row, n] give [group, m, n], each summed over its rows: the matrices' gradient. */
static graph_id by_contraction(graph_build *b, graph_id x, graph_id y, graph_id sizes,
                               graph_type type) {
    tiling t = tiling_of(b, sizes, graph_shape_of(b, x)->dims[0]);
    graph_id rows = rows_of_tiles(b, &t);
    graph_id ends = BROADCAST(of_own_tile(b, &t, t.row_ends), graph_shape_of(b, rows), 0);
    graph_id is_spare = RELATE(GE, rows, ends);
    graph_dot dot = {*DIMS(0), *DIMS(0), *DIMS(1), *DIMS(1)};
    graph_shape shape = {graph_type_is_float(type) && type != GRAPH_F64 ? GRAPH_F32 : type,
                         3,
                         {t.groups, graph_shape_of(b, x)->dims[1], graph_shape_of(b, y)->dims[1]}};
    graph_id sums = graph_build_dot(b, rows_or_zeros(b, x, rows, is_spare),
                                    rows_or_zeros(b, y, rows, is_spare), &dot, shape.type);
    graph_general_indexing how = {
        .indexing = {.window_dims = *DIMS(1, 2), .collapsed_dims = *DIMS(0), .index_map = *DIMS(0)},
        .index_vector_dimension = 1};
    graph_id groups = graph_build_stored(b, groups_of_tiles(b, &t));
    sums = graph_build_scatter(b, graph_build_splat(b, &shape, 0), groups, sums, how, GRAPH_ADD);
    return graph_build_convert(b, sums, type);
}

/* `x` with the dimensions of `first` at the front, and all the others as one after them. */
static graph_id led_by(graph_build *b, graph_id x, graph_dims first) {
    const graph_shape *from = graph_shape_of(b, x);
    graph_check_dims(b, &first, from);
    graph_dims others = graph_dims_others(&first, from->rank);
    graph_shape shape = {0};
    for (int i = 0; i < first.count; i++)
        graph_shape_append(b, &shape, from->dims[first.at[i]]);
    graph_shape_append(b, &shape, graph_shape_elements(from) / graph_shape_elements(&shape));
    for (int i = 0; i < others.count; i++)
        graph_dims_append(b, &first, others.at[i]);
    return graph_build_reshape(b, graph_build_transpose(b, x, &first), &shape);
}

graph_id hlo_ragged_dot(hlo_step *step) {
    graph_build *b = step->b;
    graph_id x = hlo_operand(step, 0), y = hlo_operand(step, 1), sizes = hlo_operand(step, 2);
    graph_dims left = hlo_dims(step, "lhs_contracting_dims"),
               ragged = hlo_dims(step, "lhs_ragged_dims");
    graph_dims right = hlo_dims(step, "rhs_contracting_dims"),
               group = hlo_dims(step, "rhs_group_dims");
    const graph_shape *result = hlo_declared(step, 0), *counts = graph_shape_of(b, sizes);
    GRAPH_REQUIRE(b,
                  left.count == 1 && right.count == 1 && ragged.count == 1 && counts->rank == 1 &&
                      !graph_type_is_float(counts->type) &&
                      hlo_dims(step, "lhs_batch_dims").count == 0,
                  "a ragged dot is supported with one contracting dimension, no batch, and one row "
                  "of integer sizes");
    if (ragged.at[0] == left.at[0]) {
        x = led_by(b, x, left);
        y = led_by(b, y, right);
        GRAPH_REQUIRE(b, graph_shape_of(b, x)->dims[0] == graph_shape_of(b, y)->dims[0],
                      "the contracting dimensions disagree");
        return graph_build_reshape(b, by_contraction(b, x, y, sizes, result->type), result);
    }
    GRAPH_REQUIRE(b, graph_shape_of(b, x)->rank == 2 && group.count == 1,
                  "a ragged dot needs a matrix on its left, and groups on its right");
    y = led_by(b, y, *DIMS(group.at[0], right.at[0]));
    GRAPH_REQUIRE(b, graph_shape_of(b, y)->dims[0] == counts->dims[0],
                  "there are %s sizes, for other than so many groups", graph_describe(b, sizes));
    graph_check_dims(b, &left, graph_shape_of(b, x));
    return graph_build_reshape(b, by_rows(b, led_by(b, x, ragged), y, sizes, result->type), result);
}
