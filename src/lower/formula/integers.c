/* Comparisons, reductions and dots of integers. The vector and tensor engines work in f32, which is
 * exact up to 2^24, so the operands' ranges decide what they may do. GpSimd does the rest. */
#include "graph/range.h"
#include "lower/formula/formula.h"

/* A bf16 holds every integer up to this size. */
#define BF16_WHOLE 256

/* How many terms of at most `size` an f32 can fold exactly; 0 if it can fold all. */
static int64_t exact_run(const formula *f, bir_alu op, axis_set bound, double size) {
    if (alu_is_bitwise(op))
        return 0;
    if (op == BIR_ALU_ADD && size * formula_size_of(f, bound) > GRAPH_F32_WHOLE)
        return (int64_t)fmax(GRAPH_F32_WHOLE / size, 1);
    return size > (op == BIR_ALU_MULTIPLY ? 1 : GRAPH_F32_WHOLE);
}

term *term_reduce_integers(formula *f, bir_dtype dtype, bir_alu op, axis_set bound, term *x,
                           double size) {
    int64_t run = bound ? exact_run(f, op, bound, size) : 0;
    if (!run)
        return term_reduce(f, dtype, op, bound, x);
    return term_intern(f, (term){.kind = TERM_REDUCE,
                                 .op = op,
                                 .dtype = dtype,
                                 .bound = bound,
                                 .unit = run,
                                 .arg = {x}});
}

static term *as_bf16(formula *f, term *x) {
    bool was_widened =
        x->kind == TERM_CAST && dtype_is_word(x->dtype) && bir_dtype_is_integer(x->arg[0]->dtype);
    return term_cast(f, BIR_BFLOAT16, was_widened ? x->arg[0] : x);
}

static term *as_signed_word(formula *f, term *x) {
    return dtype_is_word(x->dtype) ? term_bitcast(f, BIR_INT32, x) : term_cast(f, BIR_INT32, x);
}

/* The low words of sums of products are the same whether those are signed or not. */
static term *sum_of_products(formula *f, axis_set bound, term *x, term *y, double size) {
    term *products =
        term_binary(f, BIR_INT32, BIR_ALU_MULTIPLY, as_signed_word(f, x), as_signed_word(f, y));
    if (size <= (1 << GRAPH_LIMB_BITS) * 8)
        return term_reduce_integers(f, BIR_INT32, BIR_ALU_ADD, bound, products, size);
    term *total = term_constant(f, BIR_INT32, 0);
    for (int shift = 0; shift < 32; shift += GRAPH_LIMB_BITS) {
        const int ones = (1 << GRAPH_LIMB_BITS) - 1;
        term *limb = term_with(f, BIR_INT32, BIR_ALU_SHIFT_RIGHT, products, shift);
        limb = term_with(f, BIR_INT32, BIR_ALU_BITWISE_AND, limb, ones);
        limb = term_reduce_integers(f, BIR_INT32, BIR_ALU_ADD, bound, limb, ones);
        limb = term_with(f, BIR_INT32, BIR_ALU_SHIFT_LEFT, limb, shift);
        total = term_binary(f, BIR_INT32, BIR_ALU_ADD, total, limb);
    }
    return total;
}

static term *integer_dot(formula *f, axis_set bound, term *x, term *y, double x_size,
                         double y_size) {
    if (fmax(x_size, y_size) > BF16_WHOLE)
        return sum_of_products(f, bound, x, y, x_size * y_size);
    int64_t run = exact_run(f, BIR_ALU_ADD, bound, x_size * y_size);
    x = as_bf16(f, x);
    y = as_bf16(f, y);
    if (!run)
        return term_cast(f, BIR_INT32, term_dot(f, BIR_FLOAT32, bound, x, y));
    if (term_suits_vector_engine(f, bound, x, y))
        return term_reduce_integers(f, BIR_INT32, BIR_ALU_ADD, bound,
                                    term_binary(f, BIR_FLOAT32, BIR_ALU_MULTIPLY, x, y),
                                    x_size * y_size);
    return term_intern(
        f,
        (term){.kind = TERM_DOT, .dtype = BIR_INT32, .bound = bound, .unit = run, .arg = {x, y}});
}

/* Every tensor engine takes two of the 8-bit floats as they are, beside any type but f32. A legal
 * graph multiplies the third only where the chip can. */
static term *multiplied(formula *f, const graph_node *operand, term *x) {
    if (x->dtype == BIR_FLOAT8_E4M3FN && operand->shape.type != GRAPH_F8E4M3FN)
        return term_cast(f, BIR_BFLOAT16, x);
    bool was_widened = x->kind == TERM_CAST && bir_dtypes[x->dtype].bytes == 2 &&
                       (x->arg[0]->dtype == BIR_FLOAT8_E4 || x->arg[0]->dtype == BIR_FLOAT8_E5);
    return was_widened ? x->arg[0] : x;
}

term *term_contraction(formula *f, const graph *g, const graph_node *node, axis_set bound, term *x,
                       term *y) {
    const graph_node *lhs = graph_operand(g, node, 0), *rhs = graph_operand(g, node, 1);
    graph_type type = node->shape.type;
    if (graph_type_is_float(lhs->shape.type))
        return term_dot(f, term_dtype_for(type), bound, multiplied(f, lhs, x),
                        multiplied(f, rhs, y));
    double x_size = graph_range_size(lhs->range), y_size = graph_range_size(rhs->range);
    if (graph_type_is_float(type)) {
        bir_dtype holder = fmax(x_size, y_size) > BF16_WHOLE ? BIR_FLOAT32 : BIR_BFLOAT16;
        return term_dot(f, term_dtype_for(type), bound, term_cast(f, holder, x),
                        term_cast(f, holder, y));
    }
    return term_convert(f, GRAPH_S32, type, integer_dot(f, bound, x, y, x_size, y_size));
}
