/* One loop for each dtype, in each direction. */
#include "bir/element.h"

#include "base/minifloat.h"

#include <math.h>

enum { TF32_SPARE_BITS = 13, E8M0_BIAS = 127, E8M0_NAN = 255 };

/* The dtypes that are one minifloat, or four of a byte each: X(dtype, C type, format). */
#define MINIFLOATS(X)                                  \
    X(BIR_BFLOAT16, uint16_t, MINIFLOAT_BFLOAT16)      \
    X(BIR_FLOAT16, uint16_t, MINIFLOAT_HALF)           \
    X(BIR_FLOAT8_E3, uint8_t, MINIFLOAT_E3M4)          \
    X(BIR_FLOAT8_E4, uint8_t, MINIFLOAT_E4M3)          \
    X(BIR_FLOAT8_E4M3FN, uint8_t, MINIFLOAT_E4M3FN)    \
    X(BIR_FLOAT8_E4M3FN_X4, uint8_t, MINIFLOAT_E4M3FN) \
    X(BIR_FLOAT8_E5, uint8_t, MINIFLOAT_E5M2)          \
    X(BIR_FLOAT8_E5M2_X4, uint8_t, MINIFLOAT_E5M2)

static uint8_t e8m0_from(double value) {
    if (!(value > 0) || value >= 0x1.8p127)
        return E8M0_NAN;
    int exponent = ilogb(value / 0.75) + E8M0_BIAS;
    return (uint8_t)(exponent < 0 ? 0 : exponent);
}

#define DECODE(type, number)                     \
    for (size_t i = 0; i < count; i++) {         \
        type item = ((const type *)elements)[i]; \
        numbers[i] = (double)(number);           \
    }                                            \
    break

#define DECODE_MINIFLOAT(dtype, type, format) \
    case dtype:                               \
        DECODE(type, minifloat_decode(format, item));

SIMD_CLONES static void decode(bir_dtype dtype, const void *restrict elements, size_t count,
                               double *restrict numbers) {
    switch (dtype) {
        MINIFLOATS(DECODE_MINIFLOAT)
    case BIR_UINT8:
        DECODE(uint8_t, item);
    case BIR_INT8:
        DECODE(int8_t, item);
    case BIR_UINT16:
        DECODE(uint16_t, item);
    case BIR_INT16:
        DECODE(int16_t, item);
    case BIR_UINT32:
        DECODE(uint32_t, item);
    case BIR_INT32:
        DECODE(int32_t, item);
    case BIR_UINT64:
        DECODE(uint64_t, item);
    case BIR_INT64:
        DECODE(int64_t, item);
    case BIR_FLOAT32:
    case BIR_FLOAT32R:
        DECODE(float, item);
    case BIR_FLOAT8_E8M0FNU:
        DECODE(uint8_t, item == E8M0_NAN ? NAN : ldexp(1, item - E8M0_BIAS));
    default:
        for (size_t i = 0; i < count; i++)
            numbers[i] =
                minifloat_decode(MINIFLOAT_E2M1FN, ((const uint8_t *)elements)[i / 2] >> i % 2 * 4);
    }
}

void bir_elements_decode(bir_dtype dtype, const void *elements, size_t count, double *numbers) {
    decode(dtype, elements, count * bir_numbers_per_element(dtype), numbers);
}

#define ENCODE(type, item)                    \
    for (size_t i = 0; i < count; i++) {      \
        double number = numbers[i];           \
        ((type *)elements)[i] = (type)(item); \
    }                                         \
    break

#define ENCODE_INTEGER(type, least, most)                        \
    ENCODE(type, number >= (double)(most)   ? (type)(most)       \
                 : number > (double)(least) ? (type)rint(number) \
                 : isnan(number)            ? 0                  \
                                            : (type)(least))

#define ENCODE_MINIFLOAT(dtype, type, format) \
    case dtype:                               \
        ENCODE(type, minifloat_encode(format, (float)number));

SIMD_CLONES static void encode(bir_dtype dtype, const double *restrict numbers, size_t count,
                               void *restrict elements) {
    switch (dtype) {
        MINIFLOATS(ENCODE_MINIFLOAT)
    case BIR_UINT8:
        ENCODE_INTEGER(uint8_t, 0, UINT8_MAX);
    case BIR_INT8:
        ENCODE_INTEGER(int8_t, INT8_MIN, INT8_MAX);
    case BIR_UINT16:
        ENCODE_INTEGER(uint16_t, 0, UINT16_MAX);
    case BIR_INT16:
        ENCODE_INTEGER(int16_t, INT16_MIN, INT16_MAX);
    case BIR_UINT32:
        ENCODE_INTEGER(uint32_t, 0, UINT32_MAX);
    case BIR_INT32:
        ENCODE_INTEGER(int32_t, INT32_MIN, INT32_MAX);
    case BIR_UINT64:
        ENCODE_INTEGER(uint64_t, 0, UINT64_MAX);
    case BIR_INT64:
        ENCODE_INTEGER(int64_t, INT64_MIN, INT64_MAX);
    case BIR_FLOAT32:
        ENCODE(float, number);
    case BIR_FLOAT32R:
        ENCODE(uint32_t, minifloat_encode(MINIFLOAT_TF32, (float)number) << TF32_SPARE_BITS);
    case BIR_FLOAT8_E8M0FNU:
        ENCODE(uint8_t, e8m0_from(number));
    default:
        for (size_t i = 0; i < count; i += 2)
            ((uint8_t *)elements)[i / 2] =
                (uint8_t)(minifloat_encode(MINIFLOAT_E2M1FN, (float)numbers[i]) |
                          minifloat_encode(MINIFLOAT_E2M1FN, (float)numbers[i + 1]) << 4);
    }
}

void bir_elements_encode(bir_dtype dtype, const double *numbers, size_t count, void *elements) {
    encode(dtype, numbers, count * bir_numbers_per_element(dtype), elements);
}
