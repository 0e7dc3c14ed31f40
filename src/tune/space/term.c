/* What each operation of a restriction computes. */
#include "tune/space/term.h"

#include <math.h>

bool tune_value_is_true(tune_value of) {
    return of.number != 0 && (!isnan(of.number) || of.string != TUNE_NONE);
}

static bool are_equal(tune_value a, tune_value b) {
    return a.number == b.number || (a.string != TUNE_NONE && a.string == b.string);
}

double tune_apply(tune_operation kind, tune_value left, tune_value right) {
    double a = left.number, b = right.number;
    /* clang-format off */
    switch (kind) {
    case OR:               return tune_value_is_true(left) || tune_value_is_true(right);
    case AND:              return tune_value_is_true(left) && tune_value_is_true(right);
    case NOT:              return !tune_value_is_true(left);
    case EQUAL:            return are_equal(left, right);
    case UNEQUAL:          return !are_equal(left, right);
    case LESS:             return a < b;
    case LESS_OR_EQUAL:    return a <= b;
    case GREATER:          return a > b;
    case GREATER_OR_EQUAL: return a >= b;
    case ADD:              return a + b;
    case SUBTRACT:         return a - b;
    case MULTIPLY:         return a * b;
    case DIVIDE:           return b == 0 ? NAN : a / b;
    case FLOOR_DIVIDE:     return b == 0 ? NAN : floor(a / b);
    case MODULO:           return b == 0 ? NAN : a - b * floor(a / b);
    case POWER:            return pow(a, b);
    case NEGATE:           return -a;
    case MINIMUM:          return fmin(a, b);
    case MAXIMUM:          return fmax(a, b);
    default:               return fabs(a);
    }
    /* clang-format on */
}
