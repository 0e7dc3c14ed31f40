/* Integers wrap, and floats round to float32 after each operator. */
#include "bir/interpret/arithmetic.h"

#include "base/simd.h"

#include <math.h>
#include <string.h>

static int64_t to_integer(double value) {
    return fabs(value) < 0x1p63 ? (int64_t)value : value > 0 ? INT64_MAX : INT64_MIN;
}

static double wrap_bits(bir_dtype dtype, uint64_t bits) {
    unsigned spare = 64 - 8 * bir_dtypes[dtype].bytes;
    if (bir_dtypes[dtype].class == BIR_CLASS_SIGNED)
        return (double)((int64_t)(bits << spare) >> spare);
    return (double)(bits << spare >> spare);
}

double alu_wrap(bir_dtype dtype, double value) {
    return wrap_bits(dtype, (uint64_t)to_integer(value));
}

/* NaN spreads, so that poison cannot hide. */
static inline double larger(double a, double b) {
    return a > b || a != a ? a : b;
}

static inline double smaller(double a, double b) {
    return a < b || a != a ? a : b;
}

/* The operators that are the same for floats and integers, as X(operator, result). */
#define EXACT_OPERATORS(X)                \
    X(BYPASS, a)                          \
    X(MAX, larger(a, b))                  \
    X(MIN, smaller(a, b))                 \
    X(ABS, fabs(a))                       \
    X(ABS_MAX, larger(fabs(a), fabs(b)))  \
    X(ABS_MIN, smaller(fabs(a), fabs(b))) \
    X(EQ, a == b)                         \
    X(NE, a != b)                         \
    X(GT, a > b)                          \
    X(GE, a >= b)                         \
    X(LT, a < b)                          \
    X(LE, a <= b)                         \
    X(LOGICAL_AND, a != 0 && b != 0)      \
    X(LOGICAL_OR, a != 0 || b != 0)       \
    X(LOGICAL_XOR, (a != 0) != (b != 0))

#define FLOAT_OPERATORS(X)           \
    X(ADD, (float)a + (float)b)      \
    X(SUBTRACT, (float)a - (float)b) \
    X(MULTIPLY, (float)a *(float)b)  \
    X(DIVIDE, (float)a / (float)b)   \
    X(POW, (float)pow(a, b))         \
    X(MOD, (float)fmod(a, b))        \
    X(AVERAGE, (float)((a + b) / 2)) \
    X(RSQRT, (float)(1 / sqrt(a)))

#define RETURN_RESULT(op, result) \
    case BIR_ALU_##op:            \
        return result;

static double apply_float(bir_alu op, double a, double b) {
    switch (op) {
        EXACT_OPERATORS(RETURN_RESULT)
        FLOAT_OPERATORS(RETURN_RESULT)
    default:
        return NAN;
    }
}

static double apply_integer(bir_alu op, bir_dtype dtype, double left, double right) {
    int64_t a = to_integer(left), b = to_integer(right);
    uint64_t x = (uint64_t)a, y = (uint64_t)b;
    unsigned spare = 64 - 8 * bir_dtypes[dtype].bytes;
    switch (op) {
    case BIR_ALU_ADD:
        return wrap_bits(dtype, x + y);
    case BIR_ALU_SUBTRACT:
        return wrap_bits(dtype, x - y);
    case BIR_ALU_MULTIPLY:
        return wrap_bits(dtype, x * y);
    case BIR_ALU_DIVIDE:
        return wrap_bits(dtype, b == 0 ? UINT64_MAX : b == -1 ? -x : (uint64_t)(a / b));
    case BIR_ALU_MOD:
        return wrap_bits(dtype, b == 0 ? x : b == -1 ? 0 : (uint64_t)(a % b));
    case BIR_ALU_POW:
        return alu_wrap(dtype, pow(left, right));
    case BIR_ALU_BITWISE_AND:
        return wrap_bits(dtype, x & y);
    case BIR_ALU_BITWISE_OR:
        return wrap_bits(dtype, x | y);
    case BIR_ALU_BITWISE_XOR:
        return wrap_bits(dtype, x ^ y);
    case BIR_ALU_BITWISE_NOT:
        return wrap_bits(dtype, ~x);
    case BIR_ALU_SHIFT_LEFT:
        return y < 64 ? wrap_bits(dtype, x << y) : 0;
    case BIR_ALU_SHIFT_RIGHT:
        return y < 64 ? wrap_bits(dtype, x << spare >> spare >> y) : 0;
    case BIR_ALU_SHIFT_RIGHT_SIGNED:
        return wrap_bits(dtype, (uint64_t)((int64_t)(x << spare) >> spare >> (y < 64 ? y : 63)));
    default:
        return apply_float(op, left, right);
    }
}

double alu_apply(bir_alu op, bir_dtype dtype, double left, double right) {
    return bir_dtype_is_integer(dtype) ? apply_integer(op, dtype, left, right)
                                       : apply_float(op, left, right);
}

#define FILL_ROW(op, value)                   \
    case BIR_ALU_##op:                        \
        for (size_t i = 0; i < count; i++) {  \
            double a = left[i], b = right[i]; \
            (void)b;                          \
            result[i] = value;                \
        }                                     \
        return true;

SIMD_CLONES static bool apply_float_rows(bir_alu op, const double *left, const double *right,
                                         double *result, size_t count) {
    switch (op) {
        EXACT_OPERATORS(FILL_ROW)
        FLOAT_OPERATORS(FILL_ROW)
    default:
        return false;
    }
}

void alu_apply_rows(bir_alu op, bir_dtype dtype, const double *left, const double *right,
                    double *result, size_t count) {
    if (!bir_dtype_is_integer(dtype) && apply_float_rows(op, left, right, result, count))
        return;
    for (size_t i = 0; i < count; i++)
        result[i] = alu_apply(op, dtype, left[i], right[i]);
}

#define UPDATE_ROW(op, value)                                                    \
    case BIR_ALU_##op:                                                           \
        for (size_t i = 0; i < count; i++) {                                     \
            double a = reverse ? scalar : row[i], b = reverse ? row[i] : scalar; \
            (void)b;                                                             \
            row[i] = value;                                                      \
        }                                                                        \
        return true;

SIMD_CLONES static bool apply_float_scalar(bir_alu op, double *row, double scalar, bool reverse,
                                           size_t count) {
    switch (op) {
        EXACT_OPERATORS(UPDATE_ROW)
        FLOAT_OPERATORS(UPDATE_ROW)
    default:
        return false;
    }
}

void alu_apply_scalar(bir_alu op, bir_dtype dtype, double *row, double scalar, bool reverse,
                      size_t count) {
    if (!bir_dtype_is_integer(dtype) && apply_float_scalar(op, row, scalar, reverse, count))
        return;
    for (size_t i = 0; i < count; i++)
        row[i] = alu_apply(op, dtype, reverse ? scalar : row[i], reverse ? row[i] : scalar);
}

/* A maximum is the same in any order, so it can be taken in several lanes at once. */
SIMD_CLONES static double largest_of(double total, const double *row, size_t count) {
    enum { LANES = 32 };
    double lanes[LANES];
    size_t done = 0;
    if (count >= 2 * (size_t)LANES) {
        memcpy(lanes, row, sizeof lanes);
        for (done = LANES; done + LANES <= count; done += LANES) {
#pragma GCC unroll 1
            for (size_t i = 0; i < LANES; i++)
                lanes[i] = larger(lanes[i], row[done + i]);
        }
        for (size_t i = 0; i < LANES; i++)
            total = larger(total, lanes[i]);
    }
    for (; done < count; done++)
        total = larger(total, row[done]);
    return total;
}

double alu_reduce(bir_alu op, bir_dtype dtype, double total, const double *row, size_t count) {
    if (op == BIR_ALU_ADD && !bir_dtype_is_integer(dtype)) {
        float sum = (float)total;
        for (size_t i = 0; i < count; i++)
            sum += (float)row[i];
        return sum;
    }
    if (op == BIR_ALU_MAX)
        return largest_of(total, row, count);
    for (size_t i = 0; i < count; i++)
        total = alu_apply(op, dtype, total, row[i]);
    return total;
}

double alu_identity(bir_alu op) {
    switch (op) {
    case BIR_ALU_MULTIPLY:
    case BIR_ALU_LOGICAL_AND:
        return 1;
    case BIR_ALU_MAX:
        return -INFINITY;
    case BIR_ALU_MIN:
    case BIR_ALU_ABS_MIN:
        return INFINITY;
    case BIR_ALU_BITWISE_AND:
        return -1;
    default:
        return 0;
    }
}
