/* A parsed restriction is a run of terms. Each comes after those that it uses, and the last is the
 * whole. */
#ifndef TRNTUNE_TUNE_SPACE_TERM_H
#define TRNTUNE_TUNE_SPACE_TERM_H

#include "tune/space/space.h"

/* clang-format off */
typedef enum tune_operation {
    CONSTANT, PARAMETER, OR, AND, NOT,
    EQUAL, UNEQUAL, LESS, LESS_OR_EQUAL, GREATER, GREATER_OR_EQUAL, IN, NOT_IN,
    ADD, SUBTRACT, MULTIPLY, DIVIDE, FLOOR_DIVIDE, MODULO, POWER, NEGATE, MINIMUM, MAXIMUM, ABSOLUTE
} tune_operation;
/* clang-format on */

/* A string is a NaN with a symbol, so it can only be equal or unequal. Dividing by zero gives a NaN
 * too, which makes every comparison but != false. */
typedef struct tune_value {
    double number;
    uint32_t string; /* a symbol, or TUNE_NONE */
} tune_value;

typedef struct tune_term {
    tune_operation kind;
    uint32_t left, right; /* terms, the same for one operand; a PARAMETER's depth is `left` */
    tune_value constant;
} tune_term;

bool tune_value_is_true(tune_value of);
double tune_apply(tune_operation kind, tune_value left, tune_value right);

#endif
