/* A bitonic sorting network. Each of its stages is an elementwise pass, so all the partitions work
 * even on one row, and a row may have any length. */
#include "base/numeric.h"
#include "lower/legalize/rules.h"

enum { WIDEST_ON_CHIP = 128 }; /* partners that are nearer are swapped in SBUF, and not by a DMA */

static int levels_for(int64_t length) {
    int levels = 1;
    while (((int64_t)1 << levels) < length)
        levels++;
    return levels;
}

double bitonic_cycles(int64_t rows, int64_t length) {
    enum { CYCLES_PER_STAGE = 8000, CYCLES_PER_ELEMENT = 10 };
    int levels = levels_for(length);
    double elements = ldexp((double)rows, levels) / TARGET_PARTITIONS;
    return levels * (levels + 1) / 2.0 * (CYCLES_PER_STAGE + CYCLES_PER_ELEMENT * elements);
}

/* For each element of [pair, 2 * distance], the one that it is compared with. */
static graph_id partners_of(graph_build *b, graph_id x) {
    graph_shape shape = *graph_shape_of(b, x);
    int64_t distance = shape.dims[1] / 2;
    if (distance > WIDEST_ON_CHIP)
        return graph_build_reshape(
            b, graph_build_reverse(b, RESHAPE(x, shape.dims[0], 2, distance), DIMS(1)), &shape);
    graph_id halves[] = {graph_build_stretch(b, x, 1, distance, distance),
                         graph_build_stretch(b, x, 1, 0, distance)};
    return graph_build_concatenate(b, halves, 2, 1);
}

/* Whether a place takes the larger of its pair. The runs of `run` fall and rise in turn. */
static graph_id takes_larger(graph_build *b, const graph_shape *shape, int64_t run,
                             int64_t length) {
    const graph_shape *numbers = SHAPE(S32, shape->dims[0], shape->dims[1]);
    int64_t distance = shape->dims[1] / 2;
    graph_id is_first = COMPARE(LT, graph_build_iota(b, numbers, 1), (double)distance);
    if (run == length)
        return is_first;
    graph_id pairs = graph_build_iota(b, SHAPE(S32, shape->dims[0]), 0);
    int64_t pairs_in_run = run / shape->dims[1];
    graph_id rises = COMPARE(NE, WITH(AND, pairs, (double)pairs_in_run), 0);
    return RELATE(NE, is_first, BROADCAST(rises, numbers, 0));
}

/* A key is settled by those before it and itself, so the stages of later ones may go unused. */
static void exchange(graph_build *b, graph_id *keys, int count, int64_t distance, int64_t run,
                     int64_t length) {
    int64_t pairs = graph_shape_elements(graph_shape_of(b, keys[0])) / (2 * distance);
    const graph_shape *shape = SHAPE(PRED, pairs, 2 * distance);
    graph_id wants_larger = takes_larger(b, shape, run, length);
    graph_id is_larger = graph_build_splat(b, shape, 0), is_tied = graph_build_splat(b, shape, 1);
    for (int i = 0; i < count; i++) {
        graph_id own = graph_build_reshape(b, keys[i], shape), other = partners_of(b, own);
        is_larger = BINARY(OR, is_larger, BINARY(AND, is_tied, RELATE(GT, own, other)));
        is_tied = BINARY(AND, is_tied, RELATE(EQ, own, other));
        keys[i] = graph_build_stored(b, SELECT(RELATE(EQ, is_larger, wants_larger), own, other));
    }
}

void bitonic_sort(graph_build *b, graph_id *keys, int count) {
    graph_shape shape = *graph_shape_of(b, keys[0]);
    int64_t given = shape.dims[shape.rank - 1], rows = graph_shape_elements(&shape) / given;
    int64_t length = (int64_t)1 << levels_for(given);
    for (int i = 0; i < count; i++)
        keys[i] = graph_build_stored(
            b, graph_build_extend(b, RESHAPE(keys[i], rows, given), 1, length, -INFINITY));
    for (int64_t run = 2; run <= length; run *= 2)
        for (int64_t distance = run / 2; distance > 0; distance /= 2)
            exchange(b, keys, count, distance, run, length);
    for (int i = 0; i < count; i++)
        keys[i] = graph_build_reshape(
            b, graph_build_stretch(b, RESHAPE(keys[i], rows, length), 1, 0, given), &shape);
}
