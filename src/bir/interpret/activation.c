/* Activation functions are computed in double and then rounded; the chip's tables are close to
 * that.
 */
#include "base/simd.h"
#include "bir/interpret/arithmetic.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

/* e^r - 1 for |r| <= ln(2) / 2, to a few parts in 10^12: Taylor's series. */
SIMD_INLINE double small_expm1(double r) {
    double square = r * r;
    double even =
        1. / 2 +
        square * (1. / 24 + square * (1. / 720 + square * (1. / 40320 + square * (1. / 3628800))));
    double odd =
        1 + square * (1. / 6 + square * (1. / 120 + square * (1. / 5040 + square * (1. / 362880))));
    return r * odd + square * even;
}

/* The C library's exp() takes one number at a time, and would be most of an attention's run. */
SIMD_INLINE double exponential(double x) {
    enum { MANTISSA_BITS = 52, BIAS = 1023, LIMIT = 700 };
    /* x = n ln(2) + r. Adding 1.5 * 2^52 rounds, and leaves n + BIAS in the low bits. */
    double shift = 0x1.8p52 + BIAS, shifted = x * M_LOG2E + shift, power;
    uint64_t bits;
    memcpy(&bits, &shifted, sizeof bits);
    bits <<= MANTISSA_BITS;
    memcpy(&power, &bits, sizeof power);
    double value = (1 + small_expm1(x - (shifted - shift) * M_LN2)) * power;
    return x < -LIMIT ? 0 : x > LIMIT ? INFINITY : value;
}

SIMD_INLINE double hyperbolic_tangent(double x) {
    double twice = -2 * fabs(x);
    double less_one = twice > -M_LN2 / 2 ? small_expm1(twice) : exponential(twice) - 1;
    return copysign(less_one / (less_one + 2), x);
}

/* NaN stays, so that poison cannot hide. */
SIMD_INLINE double rectified(double x) {
    return x <= 0 ? 0 : x;
}

SIMD_INLINE double sigmoid(double x) {
    return 1 / (1 + exponential(-x));
}

static double softplus(double x) {
    return rectified(x) + log1p(exp(-fabs(x)));
}

static double normal_cdf(double x) {
    return 0.5 * erfc(-x * M_SQRT1_2);
}

#define SQRT_2_OVER_PI (M_2_SQRTPI * M_SQRT1_2)

#define ACTIVATIONS(X)                                                             \
    X(RELU, rectified(x))                                                          \
    X(PRELU, x < 0 ? alpha * x : x)                                                \
    X(EXP, exponential(x))                                                         \
    X(LOG, log(x))                                                                 \
    X(TANH, hyperbolic_tangent(x))                                                 \
    X(SIGMOID, sigmoid(x))                                                         \
    X(SILU, x *sigmoid(x))                                                         \
    X(GELU, x *normal_cdf(x))                                                      \
    X(GELU_TANH, x *sigmoid(2 * SQRT_2_OVER_PI * (x + 0.044715 * x * x * x)))      \
    X(GELU_SIGMOID, x *sigmoid(1.702 * x))                                         \
    X(GELU_DX, normal_cdf(x) + x * 0.5 * SQRT_2_OVER_PI * exp(-0.5 * x * x))       \
    X(GELU_SIGMOID_DX, sigmoid(1.702 * x) * (1 + 1.702 * x * sigmoid(-1.702 * x))) \
    X(SILU_DX, sigmoid(x) * (1 + x * sigmoid(-x)))                                 \
    X(ERF, erf(x))                                                                 \
    X(ERF_DX, M_2_SQRTPI *exp(-x *x))                                              \
    X(SOFTPLUS, softplus(x))                                                       \
    X(MISH, x *tanh(softplus(x)))                                                  \
    X(SQUARE, x *x)                                                                \
    X(SQRT, sqrt(x))                                                               \
    X(RSQRT, 1 / sqrt(x))                                                          \
    X(RECIPROCAL, 1 / x)                                                           \
    X(SIN, sin(x))                                                                 \
    X(ARCTAN, atan(x))                                                             \
    X(ABS, fabs(x))                                                                \
    X(SIGN, x > 0 ? 1 : x < 0 ? -1 : x)

#define MAP_ROW(func, value)                 \
    case BIR_FUNC_##func:                    \
        for (size_t i = 0; i < count; i++) { \
            double x = numbers[i];           \
            numbers[i] = (float)(value);     \
        }                                    \
        break;

SIMD_CLONES static void map_row(bir_func func, double alpha, double *numbers, size_t count) {
    switch (func) {
        ACTIVATIONS(MAP_ROW)
    default:
        break;
    }
}

void activation_apply(bir_func func, double alpha, double *numbers, size_t count) {
    map_row(func, alpha, numbers, count);
}
