#include "lift/algebra.h"

#include "base/numeric.h"
#include "bir/element.h"
#include "lift/join.h"

#include <math.h>

#define COMBINE(l, term, ...)                                       \
    lift_combine(l, term, (const lift_value *const[]){__VA_ARGS__}, \
                 (int)COUNT_OF(((const lift_value *const[]){__VA_ARGS__})))

/* Kernels start a maximum from the least bfloat16 or float32 in place of -inf. */
#define AS_GOOD_AS_INFINITE 3.3e38

static lift_term term_of(lift_kind kind, uint32_t code) {
    return (lift_term){.kind = kind, .code = code, .dtype = BIR_FLOAT32};
}

static double rounded(double number, bir_dtype dtype) {
    uint64_t element;
    bir_elements_encode(dtype, &number, 1, &element);
    bir_elements_decode(dtype, &element, 1, &number);
    return number;
}

const lift_value *lift_constant(lifter *l, double number) {
    lift_term constant = term_of(LIFT_CONSTANT, 0);
    constant.number = rounded(number, BIR_FLOAT32);
    constant.is_whole = constant.number == floor(constant.number);
    return lift_leaf(l, constant, 0, NULL, 0);
}

const lift_value *lift_spread(lifter *l, const lift_value *x, int64_t rows, int64_t columns) {
    if (rows > 1 && lift_size_of(x, LIFT_ROWS) == 1)
        x = lift_view(l, x, LIFT_ROWS, 0, &(bir_dim){.count = rows}, 1);
    if (columns > 1 && lift_size_of(x, LIFT_COLUMNS) == 1)
        x = lift_view(l, x, LIFT_COLUMNS, 0, &(bir_dim){.count = columns}, 1);
    return x;
}

static const lift_value *spread_like(lifter *l, const lift_value *x, const lift_value *other) {
    return lift_spread(l, x, lift_size_of(other, LIFT_ROWS), lift_size_of(other, LIFT_COLUMNS));
}

static bool is_truth(const lift_term *term) {
    return term->kind == LIFT_ALU && term->code >= BIR_ALU_EQ;
}

const lift_value *lift_round(lifter *l, const lift_value *x, bir_dtype dtype) {
    const lift_term *term = x->term;
    if (bir_dtypes[dtype].class == BIR_CLASS_PACKED)
        lift_fail(l, "it computes in %s", bir_dtypes[dtype].name);
    if (term->kind == LIFT_CONSTANT)
        return spread_like(l, lift_constant(l, rounded(term->number, dtype)), x);
    if (dtype == term->dtype || dtype == BIR_FLOAT32 || dtype == BIR_FLOAT32R || is_truth(term) ||
        (dtype == BIR_INT32 && term->is_whole))
        return x;
    if (dtype != BIR_BFLOAT16 && dtype != BIR_FLOAT16)
        lift_fail(l, "it computes in %s", bir_dtypes[dtype].name);
    return COMBINE(l, ((lift_term){.kind = LIFT_ROUND, .dtype = dtype}), x);
}

const lift_value *lift_function(lifter *l, bir_func func, double slope, const lift_value *x) {
    lift_term function = term_of(LIFT_FUNCTION, func);
    function.number = slope;
    return func <= BIR_FUNC_COPY ? x : COMBINE(l, function, x);
}

const lift_value *lift_select(lifter *l, const lift_value *condition, const lift_value *yes,
                              const lift_value *no) {
    return COMBINE(l, term_of(LIFT_SELECT, 0), condition, yes, no);
}

static bool is_identity(const lift_term *term, bir_alu op) {
    if (op == BIR_ALU_MAX || op == BIR_ALU_MIN)
        return term->kind == LIFT_CONSTANT &&
               (op == BIR_ALU_MIN ? term->number : -term->number) >= AS_GOOD_AS_INFINITE;
    if (op == BIR_ALU_ADD || op == BIR_ALU_SUBTRACT)
        return lift_is_number(term, 0);
    return (op == BIR_ALU_MULTIPLY || op == BIR_ALU_DIVIDE) && lift_is_number(term, 1);
}

static const lift_value *plain(lifter *l, bir_alu op, const lift_value *x, const lift_value *y) {
    lift_term term = term_of(LIFT_ALU, op);
    term.is_whole = op >= BIR_ALU_EQ || (x->term->is_whole && y->term->is_whole &&
                                         op <= BIR_ALU_MIN && op != BIR_ALU_DIVIDE);
    return COMBINE(l, term, x, y);
}

/* As a reduction, which may have no axis yet. Its group is the value's last. */
static const lift_value *as_reduction(lifter *l, bir_alu op, const lift_value *x) {
    return lift_is(x->term, LIFT_REDUCE, op) ? x : COMBINE(l, term_of(LIFT_REDUCE, op), x);
}

/* The graph may skip the rounding of a partial sum. */
static const lift_value *unrounded(lifter *l, const lift_value *x) {
    return x->term->kind == LIFT_ROUND ? lift_operand(l, x, 0) : x;
}

static const lift_term *body_of(const lift_term *term, bir_alu op) {
    return lift_is(term, LIFT_REDUCE, op) ? term->operands[0] : term;
}

static const lift_value *joined(lifter *l, bir_alu op, const lift_value *x, const lift_value *y) {
    if (body_of(x->term, op) != body_of(y->term, op))
        return NULL;
    x = as_reduction(l, op, x);
    return lift_join(l, x, as_reduction(l, op, y), x->term->reductions - 1);
}

/* `x op y`, if `y` can become part of a reduction within `x`; else NULL. What does not fit yet
 * waits beside it, as a digit of a counter does. */
static const lift_value *absorbed(lifter *l, bir_alu op, const lift_value *x, const lift_value *y) {
    const lift_value *bare = unrounded(l, x);
    const lift_value *whole = joined(l, op, x, y);
    whole = whole ? whole : joined(l, op, bare, y);
    whole = whole ? whole : joined(l, op, bare, unrounded(l, y));
    if (whole || !lift_is(bare->term, LIFT_ALU, op))
        return whole;
    const lift_value *left = lift_operand(l, bare, 0), *right = lift_operand(l, bare, 1);
    const lift_value *grown = absorbed(l, op, right, y);
    if (grown)
        return lift_alu(l, op, left, grown);
    grown = absorbed(l, op, left, y);
    return grown ? lift_alu(l, op, grown, right) : NULL;
}

static bool is_negation(const lift_term *term) {
    return lift_is(term, LIFT_ALU, BIR_ALU_MULTIPLY) && lift_is_number(term->operands[1], -1);
}

const lift_value *lift_alu(lifter *l, bir_alu op, const lift_value *x, const lift_value *y) {
    bool gathers = op == BIR_ALU_ADD || op == BIR_ALU_MAX || op == BIR_ALU_MIN;
    bool commutes = gathers || op == BIR_ALU_MULTIPLY;
    if (commutes && x->term->kind == LIFT_CONSTANT && y->term->kind != LIFT_CONSTANT)
        return lift_alu(l, op, y, x);
    if (op == BIR_ALU_BYPASS || is_identity(y->term, op))
        return spread_like(l, x, y);
    if (op == BIR_ALU_ABS || op == BIR_ALU_RSQRT)
        return lift_function(l, op == BIR_ALU_ABS ? BIR_FUNC_ABS : BIR_FUNC_RSQRT, 0, x);
    if (op == BIR_ALU_MOD || (op > BIR_ALU_ABS && op < BIR_ALU_EQ) || op > BIR_ALU_LE)
        lift_fail(l, "it has the operator %s", bir_alu_names[op]);
    if (gathers && x->term->leaves && y->term->leaves) {
        x = spread_like(l, x, y);
        y = spread_like(l, y, x);
        const lift_value *whole = absorbed(l, op, x, y);
        whole = whole ? whole : absorbed(l, op, y, x);
        if (whole)
            return whole;
    }
    /* The graph compiler knows a softmax by its difference and its quotient. */
    if (op == BIR_ALU_ADD && is_negation(y->term))
        return plain(l, BIR_ALU_SUBTRACT, x, lift_operand(l, y, 0));
    if (op == BIR_ALU_MULTIPLY && lift_is(y->term, LIFT_FUNCTION, BIR_FUNC_RECIPROCAL) &&
        y->term->reductions)
        return plain(l, BIR_ALU_DIVIDE, x, lift_operand(l, y, 0));
    return plain(l, op, x, y);
}

/* Gives all axes of `group` to the value's last reduction. */
static const lift_value *bound(lifter *l, const lift_value *x, int group) {
    lift_value *draft = lift_draft(l, x->term, x->starts, x->rank);
    for (; draft->rank < x->rank; draft->rank++) {
        lift_axis *axis = &draft->axes[draft->rank];
        *axis = x->axes[draft->rank];
        axis->group = axis->group == group ? x->term->reductions - 1 : axis->group;
    }
    return lift_tidy(draft);
}

const lift_value *lift_reduce(lifter *l, bir_alu op, const lift_value *x, int group, int64_t size) {
    if (op != BIR_ALU_ADD && op != BIR_ALU_MAX && op != BIR_ALU_MIN && op != BIR_ALU_MULTIPLY)
        lift_fail(l, "it reduces by %s", bir_alu_names[op]);
    if (size == 1)
        return x;
    x = as_reduction(l, op, x);
    int64_t others = lift_size_of(x, group) / size;
    if (others == 1)
        return bound(l, x, group);
    /* With the rows aside, the columns that stay can be told apart as rows. */
    const lift_value *parts = lift_reshape(l, lift_swap(l, x, LIFT_ROWS, LIFT_ASIDE), others);
    parts = lift_swap(l, bound(l, parts, LIFT_COLUMNS), LIFT_ROWS, LIFT_COLUMNS);
    return lift_swap(l, parts, LIFT_ROWS, LIFT_ASIDE);
}

const lift_value *lift_sample(lifter *l, const lift_value *x) {
    return bound(l, COMBINE(l, term_of(LIFT_REDUCE, BIR_ALU_AVERAGE), x), LIFT_COLUMNS);
}

lift_moments lift_moments_of(lifter *l, const lift_value *sample) {
    const lift_value *x =
        lift_operand(l, lift_swap(l, sample, sample->term->reductions - 1, LIFT_COLUMNS), 0);
    int64_t size = lift_size_of(x, LIFT_COLUMNS);
    const lift_value *share = lift_constant(l, 1 / (double)size);
    const lift_value *mean =
        lift_alu(l, BIR_ALU_MULTIPLY, lift_reduce(l, BIR_ALU_ADD, x, LIFT_COLUMNS, size), share);
    const lift_value *squares =
        lift_function(l, BIR_FUNC_SQUARE, 0, lift_alu(l, BIR_ALU_SUBTRACT, x, mean));
    squares = lift_reduce(l, BIR_ALU_ADD, squares, LIFT_COLUMNS, size);
    return (lift_moments){mean, lift_alu(l, BIR_ALU_MULTIPLY, squares, share)};
}

const lift_value *lift_matmul(lifter *l, const lift_value *stationary, const lift_value *moving) {
    int64_t rows = lift_size_of(stationary, LIFT_COLUMNS), depth = lift_size_of(moving, LIFT_ROWS);
    int64_t columns = lift_size_of(moving, LIFT_COLUMNS);
    const lift_value *left = lift_swap(l, stationary, LIFT_COLUMNS, LIFT_ASIDE);
    const lift_value *product = lift_is_number(left->term, 1) ? moving
                                : lift_is_number(moving->term, 1)
                                    ? left
                                    : COMBINE(l, term_of(LIFT_PRODUCT, 0), left, moving);
    product = lift_reduce(l, BIR_ALU_ADD, product, LIFT_ROWS, depth);
    return lift_spread(l, lift_swap(l, product, LIFT_ASIDE, LIFT_ROWS), rows, columns);
}

const lift_value *lift_scan(lifter *l, const lift_value *a, const lift_value *b,
                            const lift_value *initial) {
    int64_t length = lift_size_of(b, LIFT_COLUMNS);
    if (length == 1)
        return lift_alu(l, BIR_ALU_ADD, lift_alu(l, BIR_ALU_MULTIPLY, a, initial), b);
    lift_term index = {.kind = LIFT_INDEX, .dtype = BIR_FLOAT32, .is_whole = true};
    bir_dim dims[] = {{.count = 1}, {.step = 1, .count = length}};
    const lift_value *position = lift_leaf(l, index, 0, dims, COUNT_OF(dims));
    position = lift_swap(l, position, LIFT_COLUMNS, LIFT_ASIDE);
    const lift_value *scan = COMBINE(l, term_of(LIFT_SCAN, 0), a, b, initial, position);
    lift_span time = lift_span_of(scan, LIFT_COLUMNS);
    if (time.end - time.first != 1)
        lift_fail(l, "it scans over several dimensions at once");
    return lift_swap(l, bound(l, scan, LIFT_COLUMNS), LIFT_ASIDE, LIFT_COLUMNS);
}

const lift_value *lift_store(lifter *l, const lift_value *position, const lift_value *x) {
    position = lift_reshape(l, position, lift_size_of(x, LIFT_ROWS));
    const lift_value *pairs = COMBINE(l, term_of(LIFT_STORE, 0), position, x);
    return bound(l, bound(l, as_reduction(l, BIR_ALU_BYPASS, pairs), LIFT_ROWS), LIFT_COLUMNS);
}
