/* Recognises SiLU, GELU and their derivatives. Frameworks spell them in many orders, with constants
 * rounded to the tensor's type, so a product is compared with each function by value. It may hold
 * only analytic operations of one variable: two such functions cannot part ways between the sample
 * points. */
#include "base/numeric.h"
#include "lower/formula/formula.h"

#include <math.h>

enum { LONGEST_SPELLING = 64 }; /* in terms */

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double silu(double x) {
    return x * sigmoid(x);
}

static double gelu(double x) {
    return 0.5 * x * (1 + erf(x * sqrt(0.5)));
}

static double gelu_tanh(double x) {
    return 0.5 * x * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)));
}

static double gelu_sigmoid(double x) {
    return x * sigmoid(1.702 * x);
}

static const struct {
    bir_func func;
    double (*value)(double x);
} activations[] = {{BIR_FUNC_SILU, silu},
                   {BIR_FUNC_GELU, gelu},
                   {BIR_FUNC_GELU_TANH, gelu_tanh},
                   {BIR_FUNC_GELU_SIGMOID, gelu_sigmoid}};

static const struct {
    bir_func func;
    double (*of)(double x);
} derivatives[] = {{BIR_FUNC_SILU_DX, silu}, {BIR_FUNC_GELU_DX, gelu}};

static const double samples[] = {1.1, -40, -3.1, -1.7, -0.6, 0.013, 0.4, 2.3, 5.9, 40};

/* The terms from a variable to a product, which were made in that order. */
typedef struct spelling {
    const term *variable;
    double values[LONGEST_SPELLING]; /* NaN: it depends on something else */
} spelling;

static double value_of(const spelling *s, const term *t) {
    if (!t || t->kind == TERM_CONSTANT)
        return t ? t->value : 0;
    return t->id < s->variable->id ? NAN : s->values[t->id - s->variable->id];
}

static double function_of(bir_func func, double x) {
    switch (func) {
    case BIR_FUNC_SQUARE:
        return x * x;
    case BIR_FUNC_EXP:
        return exp(x);
    case BIR_FUNC_TANH:
        return tanh(x);
    case BIR_FUNC_ERF:
        return erf(x);
    case BIR_FUNC_SIGMOID:
        return sigmoid(x);
    default:
        return NAN;
    }
}

static double apply(const term *t, double x, double y) {
    if (isnan(x) || bir_dtype_is_integer(t->dtype) || bir_dtypes[t->dtype].bytes < 2)
        return NAN;
    switch (t->kind) {
    case TERM_CAST:
        return x;
    case TERM_FUNCTION:
        return function_of(t->op, x);
    case TERM_RECIPROCAL:
        return 1 / x;
    case TERM_BINARY:
        return t->op == BIR_ALU_ADD        ? x + y
               : t->op == BIR_ALU_SUBTRACT ? x - y
               : t->op == BIR_ALU_MULTIPLY ? x * y
                                           : NAN;
    default:
        return NAN;
    }
}

/* The function of `variable` that `product` is, or BIR_FUNC_IDENTITY. */
static bir_func identify(const formula *f, const term *product, const term *variable) {
    int length = product->id - variable->id + 1;
    if (f->full || variable->kind == TERM_CONSTANT || length > LONGEST_SPELLING)
        return BIR_FUNC_IDENTITY;
    spelling s = {.variable = variable};
    double errors[COUNT_OF(activations)] = {0};
    double tolerance = product->dtype == BIR_FLOAT32 ? 1e-6 : 1e-3;
    size_t best = 0;
    for (const double *x = samples; x < samples + COUNT_OF(samples); x++) {
        s.values[0] = *x;
        for (int i = 1; i < length; i++) {
            const term *t = f->terms[variable->id + i];
            s.values[i] = apply(t, value_of(&s, t->arg[0]), value_of(&s, t->arg[1]));
        }
        if (isnan(s.values[length - 1]))
            return BIR_FUNC_IDENTITY;
        best = 0;
        for (size_t a = 0; a < COUNT_OF(activations); a++) {
            errors[a] =
                fmax(errors[a], fabs((s.values[length - 1] - activations[a].value(*x)) / *x));
            best = errors[a] < errors[best] ? a : best;
        }
        if (errors[best] > tolerance)
            return BIR_FUNC_IDENTITY;
    }
    return activations[best].func;
}

term *term_as_activation(formula *f, term *product) {
    for (int side = 0; side < 2; side++) {
        /* The variable is a factor, or a factor of one: x * p(x), or 0.5 x * q(x). */
        term *factor = product->arg[side];
        bool nested = term_is_binary(factor, BIR_ALU_MULTIPLY);
        term *candidates[] = {factor, nested ? factor->arg[0] : NULL,
                              nested ? factor->arg[1] : NULL};
        for (size_t c = 0; c < COUNT_OF(candidates) && candidates[c]; c++) {
            bir_func func = identify(f, product, candidates[c]);
            if (func != BIR_FUNC_IDENTITY)
                return term_function(f, product->dtype, func, candidates[c]);
        }
    }
    return product;
}

/* An expression of a gradient and of one other term, which is found as it is evaluated. */
typedef struct backward_pass {
    const term *gradient;
    term *variable;
    double gradient_value, variable_value;
    int visits;
} backward_pass;

static double value_in(backward_pass *pass, term *t) {
    enum { MOST_VISITS = 4 * LONGEST_SPELLING };
    if (!t || t->kind == TERM_CONSTANT)
        return t ? t->value : 0;
    if (t == pass->gradient)
        return pass->gradient_value;
    bool has_bias = t->arg[1] && t->arg[1]->axes && t->arg[1]->axes != t->axes;
    if (t->kind < TERM_CAST || t->kind > TERM_BINARY || has_bias) {
        pass->variable = pass->variable ? pass->variable : t;
        return t == pass->variable ? pass->variable_value : NAN;
    }
    double x = ++pass->visits > MOST_VISITS ? NAN : value_in(pass, t->arg[0]);
    return isnan(x) ? x : apply(t, x, value_in(pass, t->arg[1]));
}

/* The scalar engine has the derivative of the exact GELU only. That of the one with tanh is within
 * half of a bf16's last bit of it. */
static term *derivative_in(formula *f, term *sum, term *gradient) {
    const double step = 1e-5, tolerance = sum->dtype == BIR_BFLOAT16 ? 0x1p-9 : 1e-6;
    backward_pass pass = {.gradient = gradient};
    for (size_t d = 0; d < COUNT_OF(derivatives); d++) {
        bool agrees = true;
        for (size_t i = 0; i < COUNT_OF(samples) && agrees; i++) {
            double x = samples[i], (*of)(double) = derivatives[d].of;
            pass.variable_value = x;
            pass.gradient_value = samples[(i + 1) % COUNT_OF(samples)];
            pass.visits = 0;
            double slope = (of(x + step) - of(x - step)) / (2 * step);
            agrees = fabs(value_in(&pass, sum) / pass.gradient_value - slope) <= tolerance;
        }
        if (agrees)
            return term_binary(f, sum->dtype, BIR_ALU_MULTIPLY, gradient,
                               term_function(f, sum->dtype, derivatives[d].func, pass.variable));
    }
    return NULL;
}

/* One of the summands is the gradient times the gate. */
term *term_as_derivative(formula *f, term *sum) {
    for (term *rest = sum; term_is_binary(rest, BIR_ALU_ADD); rest = rest->arg[0]) {
        for (int i = 0; i < 4; i++) {
            term *product = rest->arg[i / 2];
            term *found =
                term_is_binary(product, BIR_ALU_MULTIPLY) && product->arg[!(i % 2)]->arg[0]
                    ? derivative_in(f, sum, product->arg[i % 2])
                    : NULL;
            if (found)
                return found;
        }
    }
    return sum;
}
