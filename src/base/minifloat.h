/* Floating-point formats narrower than float, as bit patterns. The conversions have no branches
 * once the format is known, so that loops over them become vector code. */
#ifndef TRNTUNE_BASE_MINIFLOAT_H
#define TRNTUNE_BASE_MINIFLOAT_H

#include "base/simd.h"

#include <stdint.h>
#include <string.h>

typedef enum minifloat_specials {
    MINIFLOAT_IEEE,     /* the top exponent holds the infinities and NaNs */
    MINIFLOAT_NAN_ONLY, /* all ones is NaN, which is also what overflow gives */
    MINIFLOAT_FINITE    /* overflow saturates */
} minifloat_specials;

typedef struct minifloat {
    int exponent_bits, mantissa_bits;
    minifloat_specials specials;
} minifloat;

#define MINIFLOAT_TF32 ((minifloat){8, 10, MINIFLOAT_IEEE})
#define MINIFLOAT_BFLOAT16 ((minifloat){8, 7, MINIFLOAT_IEEE})
#define MINIFLOAT_HALF ((minifloat){5, 10, MINIFLOAT_IEEE})
#define MINIFLOAT_E5M2 ((minifloat){5, 2, MINIFLOAT_IEEE})
#define MINIFLOAT_E4M3 ((minifloat){4, 3, MINIFLOAT_IEEE})
#define MINIFLOAT_E4M3FN ((minifloat){4, 3, MINIFLOAT_NAN_ONLY})
#define MINIFLOAT_E3M4 ((minifloat){3, 4, MINIFLOAT_IEEE})
#define MINIFLOAT_E2M1FN ((minifloat){2, 1, MINIFLOAT_FINITE})

enum {
    FLOAT_EXPONENT_BITS = 8,
    FLOAT_MANTISSA_BITS = 23,
    FLOAT_BIAS = 127,
    FLOAT_INFINITY_BITS = 0x7F800000,
    FLOAT_NAN_BITS = 0x7FC00000
};

SIMD_INLINE float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

SIMD_INLINE uint32_t float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

SIMD_INLINE int minifloat_sign_place(minifloat format) {
    return format.exponent_bits + format.mantissa_bits;
}

/* What overflow gives: infinity, NaN or the largest number. */
SIMD_INLINE uint32_t minifloat_overflow_bits(minifloat format) {
    uint32_t last = format.specials == MINIFLOAT_IEEE ? UINT32_C(1) << format.mantissa_bits : 1;
    return (UINT32_C(1) << minifloat_sign_place(format)) - last;
}

/* What is added to an exponent to make it a float's, in the place of a float's exponent. */
SIMD_INLINE uint32_t minifloat_rebias(minifloat format) {
    return (uint32_t)(FLOAT_BIAS + 1 - (1 << (format.exponent_bits - 1))) << FLOAT_MANTISSA_BITS;
}

/* The power of two whose last place is worth the format's least subnormal. Adding a subnormal to it
 * leaves that number's bits, rounded, in the low bits of the sum. */
SIMD_INLINE float minifloat_subnormal_base(minifloat format) {
    uint32_t exponent = (uint32_t)(FLOAT_MANTISSA_BITS - format.mantissa_bits + 1);
    return float_from_bits(minifloat_rebias(format) + (exponent << FLOAT_MANTISSA_BITS));
}

/* Bits above the format's are ignored. */
SIMD_INLINE float minifloat_decode(minifloat format, uint32_t bits) {
    int dropped = FLOAT_MANTISSA_BITS - format.mantissa_bits, sign = minifloat_sign_place(format);
    if (format.exponent_bits == FLOAT_EXPONENT_BITS)
        return float_from_bits(bits << dropped);
    uint32_t magnitude = bits & ((UINT32_C(1) << sign) - 1), top = minifloat_overflow_bits(format);
    float base = minifloat_subnormal_base(format);
    uint32_t subnormal = float_bits(float_from_bits(float_bits(base) + magnitude) - base);
    uint32_t normal = (magnitude << dropped) + minifloat_rebias(format);
    uint32_t result = magnitude >> format.mantissa_bits ? normal : subnormal;
    if (format.specials != MINIFLOAT_FINITE)
        result = magnitude >= top ? FLOAT_NAN_BITS : result;
    if (format.specials == MINIFLOAT_IEEE)
        result = magnitude == top ? FLOAT_INFINITY_BITS : result;
    return float_from_bits(result | bits >> sign << 31);
}

/* Rounds to nearest, ties to even. */
SIMD_INLINE uint32_t minifloat_encode(minifloat format, float value) {
    int dropped = FLOAT_MANTISSA_BITS - format.mantissa_bits;
    uint32_t magnitude = float_bits(value) & INT32_MAX, top = minifloat_overflow_bits(format);
    uint32_t rebias = minifloat_rebias(format);
    /* A carry out of the mantissa runs on into the exponent. */
    uint32_t half = (UINT32_C(1) << (dropped - 1)) - 1 + (magnitude >> dropped & 1);
    uint32_t result = (magnitude - rebias + half) >> dropped;
    if (format.exponent_bits < FLOAT_EXPONENT_BITS) {
        float base = minifloat_subnormal_base(format);
        uint32_t subnormal = float_bits(float_from_bits(magnitude) + base) - float_bits(base);
        result = magnitude < rebias + (UINT32_C(1) << FLOAT_MANTISSA_BITS) ? subnormal : result;
        result = result < top ? result : top;
    }
    uint32_t nan = top | UINT32_C(1) << (format.mantissa_bits - 1);
    result = magnitude > FLOAT_INFINITY_BITS ? nan : result;
    return result | float_bits(value) >> 31 << minifloat_sign_place(format);
}

#endif
