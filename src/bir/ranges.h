/* The operands for which the scalar engine's functions are valid. Outside them the chip gives an
 * invalid result, with no error. Source: "Supported Activation Functions for NKI ISA", in
 * nki/api/nki.api.shared.rst of the Neuron SDK 2.32. It is the same for every chip. */
#ifndef TRNTUNE_BIR_RANGES_H
#define TRNTUNE_BIR_RANGES_H

#include "bir/attrs.h"

#include <math.h>

typedef struct bir_range {
    double least, most;
    bool either_sign; /* the bounds are those of the magnitude */
    const char *text; /* NULL if every operand is valid */
    double slack;     /* how far past the bounds the result is known to stay right */
} bir_range;

/* Of the Activation opcode. The vector engine's Reciprocal and GpSimd's rsqrt have no such limit.
 */
bir_range bir_func_range(bir_func func);

/* NaN counts as inside: it was wrong before it got there. */
static inline bool bir_range_holds(bir_range range, double operand) {
    double value = range.either_sign ? fabs(operand) : operand;
    return !(value < range.least - range.slack || value > range.most + range.slack);
}

static inline bool bir_func_accepts(bir_func func, double operand) {
    return bir_range_holds(bir_func_range(func), operand);
}

#endif
