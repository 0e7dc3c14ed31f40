/* Random numbers. XLA leaves their algorithm to each back end, and ours hashes an element's place.
 */
#include "graph/hlo/formula.h"

#include <strings.h>

enum { LONGEST_STATE = 16 };

/* The finaliser of MurmurHash3: each bit of the result depends on every bit of x. */
static graph_id scrambled(graph_build *b, graph_id x) {
    x = WITH(MULTIPLY, BINARY(XOR, x, WITH(SHIFT_RIGHT_LOGICAL, x, 16)), 0x85EBCA6B);
    x = WITH(MULTIPLY, BINARY(XOR, x, WITH(SHIFT_RIGHT_LOGICAL, x, 13)), 0xC2B2AE35);
    return BINARY(XOR, x, WITH(SHIFT_RIGHT_LOGICAL, x, 16));
}

/* A u32 for each element of `shape`, from a scalar u32. */
static graph_id bits_from(graph_build *b, graph_id seed, const graph_shape *shape) {
    graph_shape line = {GRAPH_U32, 1, {graph_shape_elements(shape)}};
    graph_id key = graph_build_spread(b, scrambled(b, seed), &line);
    graph_id bits = scrambled(b, BINARY(XOR, scrambled(b, graph_build_iota(b, &line, 0)), key));
    return graph_build_reshape(b, bits, shape);
}

/* HLO writes "rng_default" where StableHLO writes "DEFAULT". */
static const char *choice(hlo_step *step, const char *attribute, const char *absent) {
    const char *name = hlo_text(step, attribute, absent);
    return strncasecmp(name, "rng_", 4) == 0 ? name + 4 : name;
}

/* A scalar u32 that depends on every bit of the state. */
static graph_id seed_from(graph_build *b, graph_id state) {
    graph_shape shape = *graph_shape_of(b, state);
    GRAPH_REQUIRE(b, shape.rank == 1 && shape.dims[0] <= LONGEST_STATE,
                  "the state must be a few integers, not %s", graph_describe(b, state));
    graph_id seed = graph_build_splat(b, &(graph_shape){.type = GRAPH_U32}, 0);
    for (int64_t i = 0; i < shape.dims[0]; i++) {
        graph_id element = graph_build_squeeze(b, graph_build_stretch(b, state, 0, i, 1));
        for (int shift = 0; shift < 8 * graph_type_bytes(shape.type); shift += 32)
            seed = BINARY(XOR, scrambled(b, seed),
                          CONVERT(U32, WITH(SHIFT_RIGHT_LOGICAL, element, shift)));
    }
    return seed;
}

static hlo_value random_bits(hlo_step *step) {
    graph_build *b = step->b;
    const char *algorithm = choice(step, "algorithm", "default");
    GRAPH_REQUIRE(b, strcasecmp(algorithm, "default") == 0,
                  "random bits are supported only by the default algorithm, not '%s'", algorithm);
    graph_id state = hlo_operand(step, 0), seed = seed_from(b, state);
    const graph_shape *shape = hlo_declared(step, 1);
    graph_id bits = bits_from(b, seed, shape);
    if (graph_type_is_long(shape->type)) {
        graph_id high = CONVERT(U64, bits_from(b, UNARY(NOT, seed), shape));
        bits = BINARY(OR, WITH(SHIFT_LEFT, high, 32), CONVERT(U64, bits));
    }
    hlo_value results[] = {hlo_array(WITH(ADD, state, 1)), hlo_as_declared(step, bits, 1)};
    return hlo_tuple(step, results, 2);
}

/* An f32 from 0 up to 1, with `digits` binary digits. Each call draws other numbers. */
static graph_id fractions(graph_build *b, const graph_shape *shape, int digits) {
    graph_id seed = graph_build_splat(b, &(graph_shape){.type = GRAPH_U32}, ++b->draw_count);
    graph_id whole = WITH(SHIFT_RIGHT_LOGICAL, bits_from(b, seed, shape), 32 - digits);
    return WITH(DIVIDE, graph_build_convert(b, whole, GRAPH_F32), 1 << digits);
}

/* By Box and Muller's transform. */
static graph_id standard_normal(graph_build *b, const graph_shape *shape) {
    graph_id above_zero = WITH(ADD, fractions(b, shape, 23), 0x1p-24);
    graph_id radius = UNARY(SQRT, WITH(MULTIPLY, UNARY(LOG, above_zero), -2));
    graph_id angle = WITH(MULTIPLY, fractions(b, shape, 23), 6.283185307179586);
    return BINARY(MULTIPLY, radius, UNARY(SINE, angle));
}

/* The operands are the bounds, or the mean and the deviation; StableHLO adds the shape. It has no
 * state, so every run draws the same numbers. */
static graph_id random_numbers(hlo_step *step) {
    graph_build *b = step->b;
    const graph_shape *shape = hlo_declared(step, 0);
    graph_id first = graph_build_spread(b, hlo_wide_operand(step, 0), shape);
    graph_id second = graph_build_spread(b, hlo_wide_operand(step, 1), shape);
    const char *distribution = choice(step, "distribution", "uniform");
    if (strcasecmp(distribution, "normal") == 0) {
        graph_id z =
            graph_build_convert(b, standard_normal(b, shape), graph_shape_of(b, first)->type);
        return hlo_narrowed(step, BINARY(ADD, first, BINARY(MULTIPLY, z, second)));
    }
    GRAPH_REQUIRE(b, strcasecmp(distribution, "uniform") == 0,
                  "the distribution must be uniform or normal, not '%s'", distribution);
    /* No more digits than the type has, or some would round up to the upper bound. */
    int digits = shape->type == GRAPH_BF16 ? 8 : shape->type == GRAPH_F16 ? 11 : 23;
    graph_id share =
        graph_build_convert(b, fractions(b, shape, digits), graph_shape_of(b, first)->type);
    graph_id x = BINARY(ADD, first, BINARY(MULTIPLY, share, BINARY(SUBTRACT, second, first)));
    return hlo_narrowed(step, graph_type_is_float(shape->type) ? x : UNARY(FLOOR, x));
}

const hlo_rule hlo_random_rules[] = {
    {"rng-bit-generator", 1, .value = random_bits},
    {"rng", -1, .array = random_numbers},
    {0},
};
