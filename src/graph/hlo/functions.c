/* The mathematical functions that the graph lacks, as formulas of those that it has. Each is good
 * to about the precision of an f32. */
#include "base/numeric.h"
#include "graph/hlo/formula.h"

#include <float.h>
#include <math.h>

#define PI 3.141592653589793

/* The highest power's coefficient comes first. */
#define POLYNOMIAL(x, ...) \
    polynomial(b, x, (const double[]){__VA_ARGS__}, COUNT_OF(((const double[]){__VA_ARGS__})))

static graph_id polynomial(graph_build *b, graph_id x, const double *coefficients, size_t count) {
    graph_id sum = graph_build_splat_like(b, x, coefficients[0]);
    for (size_t i = 1; i < count; i++)
        sum = WITH(ADD, BINARY(MULTIPLY, sum, x), coefficients[i]);
    return sum;
}

static graph_id taken_from(graph_build *b, double number, graph_id x) {
    return WITH(ADD, UNARY(NEGATE, x), number);
}

/* tanh(x/2) * (exp(x) + 1) does not cancel near 0. */
static graph_id exp_minus_one(graph_build *b, graph_id x) {
    return BINARY(MULTIPLY, UNARY(TANH, WITH(MULTIPLY, x, 0.5)),
                  WITH(ADD, UNARY(EXPONENTIAL, x), 1));
}

static graph_id exponential_minus_one(hlo_step *step) {
    return hlo_narrowed(step, exp_minus_one(step->b, hlo_wide_operand(step, 0)));
}

/* Near 0, where 1 + x loses digits, four terms of the series are as good as an f32. */
static graph_id log_one_plus(graph_build *b, graph_id x) {
    graph_id series = POLYNOMIAL(x, -1.0 / 4, 1.0 / 3, -1.0 / 2, 1, 0);
    graph_id size = UNARY(ABS, x);
    return graph_build_select(b, COMPARE(LT, size, 1.0 / 32), series, UNARY(LOG, WITH(ADD, x, 1)));
}

static graph_id log_plus_one(hlo_step *step) {
    return hlo_narrowed(step, log_one_plus(step->b, hlo_wide_operand(step, 0)));
}

static graph_id tangent(hlo_step *step) {
    graph_build *b = step->b;
    graph_id x = hlo_wide_operand(step, 0);
    return hlo_narrowed(step, BINARY(DIVIDE, UNARY(SINE, x), UNARY(COSINE, x)));
}

static graph_id cube_root(hlo_step *step) {
    graph_build *b = step->b;
    graph_id x = hlo_wide_operand(step, 0);
    graph_id root = UNARY(EXPONENTIAL, WITH(MULTIPLY, UNARY(LOG, UNARY(ABS, x)), 1.0 / 3));
    return hlo_narrowed(step, BINARY(MULTIPLY, root, UNARY(SIGN, x)));
}

/* Half of `twice`. Far from 0 that is exp(|x|) / 2, which overflows later than exp does. */
static graph_id half_or_tail(graph_build *b, graph_id twice, graph_id x) {
    graph_id size = UNARY(ABS, x), root = UNARY(EXPONENTIAL, WITH(MULTIPLY, size, 0.5));
    graph_id tail =
        BINARY(MULTIPLY, BINARY(MULTIPLY, WITH(MULTIPLY, UNARY(SIGN, twice), 0.5), root), root);
    return SELECT(COMPARE(GT, size, 80), tail, WITH(MULTIPLY, twice, 0.5));
}

static graph_id hyperbolic_sine(hlo_step *step) {
    graph_build *b = step->b;
    graph_id x = hlo_wide_operand(step, 0);
    graph_id twice = BINARY(SUBTRACT, exp_minus_one(b, x), exp_minus_one(b, UNARY(NEGATE, x)));
    return hlo_narrowed(step, half_or_tail(b, twice, x));
}

static graph_id hyperbolic_cosine(hlo_step *step) {
    graph_build *b = step->b;
    graph_id x = hlo_wide_operand(step, 0);
    graph_id twice = BINARY(ADD, UNARY(EXPONENTIAL, x), UNARY(EXPONENTIAL, UNARY(NEGATE, x)));
    return hlo_narrowed(step, half_or_tail(b, twice, x));
}

static graph_id inverse_tanh(hlo_step *step) {
    graph_build *b = step->b;
    graph_id x = hlo_wide_operand(step, 0);
    graph_id twice = BINARY(SUBTRACT, log_one_plus(b, x), log_one_plus(b, UNARY(NEGATE, x)));
    return hlo_narrowed(step, WITH(MULTIPLY, twice, 0.5));
}

/* `near`, but log(2 x) for an x whose square might overflow. */
static graph_id or_far_logarithm(graph_build *b, graph_id near, graph_id x) {
    return SELECT(COMPARE(GT, x, 0x1p20), WITH(ADD, UNARY(LOG, x), log(2)), near);
}

/* log(|x| + sqrt(x^2 + 1)), in a form that does not cancel near 0. */
static graph_id inverse_sinh(hlo_step *step) {
    graph_build *b = step->b;
    graph_id x = hlo_wide_operand(step, 0), square = BINARY(MULTIPLY, x, x);
    graph_id excess = BINARY(DIVIDE, square, WITH(ADD, UNARY(SQRT, WITH(ADD, square, 1)), 1));
    graph_id size = log_one_plus(b, BINARY(ADD, UNARY(ABS, x), excess));
    return hlo_narrowed(step,
                        BINARY(MULTIPLY, or_far_logarithm(b, size, UNARY(ABS, x)), UNARY(SIGN, x)));
}

static graph_id inverse_cosh(hlo_step *step) {
    graph_build *b = step->b;
    graph_id x = hlo_wide_operand(step, 0), above = WITH(ADD, x, -1);
    graph_id root = UNARY(SQRT, BINARY(MULTIPLY, above, WITH(ADD, x, 1)));
    graph_id result = or_far_logarithm(b, log_one_plus(b, BINARY(ADD, above, root)), x);
    return hlo_narrowed(step, REPLACE(result, COMPARE(LT, x, 1), NAN));
}

/* It tells -0 from 0. */
static graph_id has_minus_sign(graph_build *b, graph_id x) {
    return COMPARE(LT, BITCAST(S32, CONVERT(F32, x)), 0);
}

/* The angle of (x, y), from one in the first octant: Abramowitz and Stegun, 4.4.49. */
static graph_id angle(graph_build *b, graph_id y, graph_id x) {
    graph_id width = UNARY(ABS, x), height = UNARY(ABS, y);
    graph_id longer = WITH(MAXIMUM, BINARY(MAXIMUM, width, height), FLT_MIN);
    graph_id shorter = BINARY(MINIMUM, width, height);
    graph_id slope = REPLACE(BINARY(DIVIDE, shorter, longer), COMPARE(EQ, shorter, INFINITY), 1);
    graph_id a = BINARY(MULTIPLY, slope,
                        POLYNOMIAL(BINARY(MULTIPLY, slope, slope), 0.0028662257, -0.0161657367,
                                   0.0429096138, -0.0752896400, 0.1065626393, -0.1420889944,
                                   0.1999355085, -0.3333314528, 1));
    graph_id is_steep = graph_build_compare(b, GRAPH_GT, height, width);
    a = graph_build_select(b, is_steep, taken_from(b, PI / 2, a), a);
    a = graph_build_select(b, has_minus_sign(b, x), taken_from(b, PI, a), a);
    return graph_build_select(b, has_minus_sign(b, y), UNARY(NEGATE, a), a);
}

static graph_id inverse_tangent_of_two(hlo_step *step) {
    return hlo_narrowed(step, angle(step->b, hlo_wide_operand(step, 0), hlo_wide_operand(step, 1)));
}

static graph_id inverse_tangent(hlo_step *step) {
    graph_id x = hlo_wide_operand(step, 0);
    return hlo_narrowed(step, angle(step->b, x, graph_build_splat_like(step->b, x, 1)));
}

static graph_id one_less_square(graph_build *b, graph_id x) {
    return BINARY(MULTIPLY, taken_from(b, 1, x), WITH(ADD, x, 1));
}

static graph_id inverse_sine(hlo_step *step) {
    graph_build *b = step->b;
    graph_id x = hlo_wide_operand(step, 0);
    return hlo_narrowed(step, angle(b, x, UNARY(SQRT, one_less_square(b, x))));
}

static graph_id inverse_cosine(hlo_step *step) {
    graph_build *b = step->b;
    graph_id x = hlo_wide_operand(step, 0);
    return hlo_narrowed(step, angle(b, UNARY(SQRT, one_less_square(b, x)), x));
}

/* 1 - erf(x) has no digits left in the tail, so that has a Chebyshev fit (Numerical Recipes, 6.2).
 */
static graph_id complementary_erf(hlo_step *step) {
    graph_build *b = step->b;
    graph_id x = hlo_wide_operand(step, 0), size = UNARY(ABS, x);
    graph_id t = WITH(POWER, WITH(ADD, WITH(MULTIPLY, size, 0.5), 1), -1);
    graph_id fit = POLYNOMIAL(t, 0.17087277, -0.82215223, 1.48851587, -1.13520398, 0.27886807,
                              -0.18628806, 0.09678418, 0.37409196, 1.00002368, -1.26551223);
    graph_id tail =
        BINARY(MULTIPLY, t, UNARY(EXPONENTIAL, BINARY(SUBTRACT, fit, BINARY(MULTIPLY, x, x))));
    tail = graph_build_select(b, COMPARE(LT, x, 0), taken_from(b, 2, tail), tail);
    graph_id middle = taken_from(b, 1, UNARY(ERF, x));
    return hlo_narrowed(step, graph_build_select(b, COMPARE(LT, size, 1), middle, tail));
}

/* M. Giles, "Approximating the erfinv function". */
static graph_id inverse_erf(hlo_step *step) {
    graph_build *b = step->b;
    graph_id x = hlo_wide_operand(step, 0), w = UNARY(NEGATE, UNARY(LOG, one_less_square(b, x)));
    graph_id middle = POLYNOMIAL(WITH(ADD, w, -2.5), 2.81022636e-08, 3.43273939e-07, -3.5233877e-06,
                                 -4.39150654e-06, 0.00021858087, -0.00125372503, -0.00417768164,
                                 0.246640727, 1.50140941);
    graph_id tail = POLYNOMIAL(WITH(ADD, UNARY(SQRT, UNARY(ABS, w)), -3), -0.000200214257,
                               0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773,
                               -0.0076224613, 0.00943887047, 1.00167406, 2.83297682);
    graph_id ratio = graph_build_select(b, COMPARE(LT, w, 5), middle, tail);
    ratio = REPLACE(ratio, COMPARE(EQ, w, INFINITY), INFINITY);
    return hlo_narrowed(step, BINARY(MULTIPLY, ratio, x));
}

const hlo_rule hlo_function_rules[] = {
    {"exponential-minus-one", 1, .array = exponential_minus_one},
    {"log-plus-one", 1, .array = log_plus_one},
    {"tan", 1, .array = tangent},
    {"cbrt", 1, .array = cube_root},
    {"sinh", 1, .array = hyperbolic_sine},
    {"cosh", 1, .array = hyperbolic_cosine},
    {"atanh", 1, .array = inverse_tanh},
    {"erfc", 1, .array = complementary_erf},
    {"asinh", 1, .array = inverse_sinh},
    {"acosh", 1, .array = inverse_cosh},
    {"atan2", 2, .array = inverse_tangent_of_two},
    {"atan", 1, .array = inverse_tangent},
    {"asin", 1, .array = inverse_sine},
    {"acos", 1, .array = inverse_cosine},
    {"erf-inv", 1, .array = inverse_erf},
    {0},
};
