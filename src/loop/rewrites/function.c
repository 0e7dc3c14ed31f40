/* Makes one activation of the instructions that spell its function out, as x / (1 + exp(-x)) does
 * silu. It is asked at the last of them.
 *
 * There are too many spellings to list, so the instructions are run on sample values. They are all
 * analytic functions, and two such that agree on a wide range of values are the same. */
#include "bir/interpret/arithmetic.h"
#include "loop/rewrites/affine.h"
#include "loop/rewrites/producer.h"
#include "loop/rewrites/rewrite.h"

#include <ctype.h>
#include <math.h>

enum { MOST_STEPS = 16, LEAST_SAMPLES = 10 };

/* Constants that were rounded to float32 differ by less. */
#define TOLERANCE 1e-6
#define VANISHING 1e-12

static const double samples[] = {0.75, 1.5, 0.01, 0.3, 0.5,  1,    2,    2.7,   4,
                                 6,    11,  40,   1e4, 1e12, 1e-4, 1e-9, 1e-20, 1e-30};

static const bir_func functions[] = {
    BIR_FUNC_SIGMOID,  BIR_FUNC_SILU, BIR_FUNC_GELU, BIR_FUNC_GELU_TANH, BIR_FUNC_GELU_SIGMOID,
    BIR_FUNC_SOFTPLUS, BIR_FUNC_MISH, BIR_FUNC_TANH, BIR_FUNC_RSQRT,     BIR_FUNC_SQUARE};

/* Instructions that together read one tile, the last first. */
typedef struct formula {
    loop_tree *tree;
    loop_node *steps[MOST_STEPS];
    int count;
} formula;

/* outer * func(inner * x); or, with no function, outer * x + shift. */
typedef struct meaning {
    bir_func func;
    double inner, outer, shift;
    bir_operand input;
} meaning;

static bool is_analytic_operator(bir_alu op) {
    return op == BIR_ALU_BYPASS || op == BIR_ALU_ADD || op == BIR_ALU_SUBTRACT ||
           op == BIR_ALU_MULTIPLY || op == BIR_ALU_DIVIDE || op == BIR_ALU_POW;
}

static bool is_analytic(const loop_tree *tree, const loop_node *node) {
    const bir_attrs *attrs = loop_attrs(tree, node);
    if (loop_kind_of(tree, node) != LOOP_ELEMENTWISE || node->instr.out_count != 1)
        return false;
    LOOP_FOREACH_OPERAND (operand, node) {
        if (loop_is_scalar(tree, node, operand)
                ? operand->kind != BIR_IMMEDIATE
                : !loop_is_float(operand) || bir_dtypes[operand->dtype].bytes < 2)
            return false;
    }
    if (node->instr.opcode == BIR_OP_ACTIVATION)
        return attrs->func != BIR_FUNC_RELU && attrs->func != BIR_FUNC_PRELU &&
               attrs->func != BIR_FUNC_ABS && attrs->func != BIR_FUNC_SIGN;
    return node->instr.opcode == BIR_OP_RECIPROCAL ||
           ((node->instr.opcode == BIR_OP_TENSOR_TENSOR ||
             node->instr.opcode == BIR_OP_TENSOR_SCALAR_PTR) &&
            is_analytic_operator(attrs->op0) && is_analytic_operator(attrs->op1));
}

static int step_making(const formula *f, const bir_operand *operand) {
    for (int i = 0; i < f->count; i++) {
        if (f->steps[i]->operands->tensor == operand->tensor && i > 0)
            return i;
    }
    return -1;
}

static double operate(bir_alu op, bool is_reversed, double left, double right) {
    double x = is_reversed ? right : left, y = is_reversed ? left : right;
    return op == BIR_ALU_ADD        ? x + y
           : op == BIR_ALU_SUBTRACT ? x - y
           : op == BIR_ALU_MULTIPLY ? x * y
           : op == BIR_ALU_DIVIDE   ? x / y
           : op == BIR_ALU_POW      ? pow(x, y)
                                    : left;
}

static double activate(bir_func func, double x) {
    activation_apply(func, 0, &x, 1);
    return x;
}

static double evaluate(const formula *f, double x) {
    double values[MOST_STEPS] = {0};
    for (int step = f->count; step-- > 0;) {
        const loop_node *node = f->steps[step];
        const bir_attrs *attrs = loop_attrs(f->tree, node);
        double in[3] = {0, 0, 1};
        for (int i = 0; i < MIN(node->instr.in_count, 3); i++) {
            const bir_operand *input = &loop_ins(node)[i];
            int maker = input->kind == BIR_ACCESS ? step_making(f, input) : -1;
            in[i] = input->kind == BIR_IMMEDIATE ? input->value : maker < 0 ? x : values[maker];
        }
        if (node->instr.opcode == BIR_OP_ACTIVATION)
            values[step] = attrs->func <= BIR_FUNC_COPY
                               ? in[0] * in[2] + in[1]
                               : activate(attrs->func, in[0] * in[2] + in[1]);
        else if (node->instr.opcode == BIR_OP_RECIPROCAL)
            values[step] = 1 / in[0];
        else
            values[step] = operate(attrs->op1, attrs->reverse1,
                                   operate(attrs->op0, attrs->reverse0, in[0], in[1]), in[2]);
    }
    return values[0];
}

/* Where the spelling overflows, the function may do better. */
static bool agrees(const formula *f, const meaning *m) {
    int finite = 0;
    for (size_t i = 0; i < 2 * COUNT_OF(samples); i++) {
        double x = i % 2 ? -samples[i / 2] : samples[i / 2], got = evaluate(f, x);
        if (!isfinite(got))
            continue;
        double unit = m->func ? activate(m->func, m->inner * x) : x + m->shift / m->outer;
        double allowed = !m->func ? VANISHING * (fabs(x) + fabs(m->shift / m->outer))
                         : fabs(m->inner * x) > 20 ? TOLERANCE * fabs(unit) + VANISHING
                                                   : TOLERANCE * (fabs(unit) + fmin(fabs(x), 1));
        if (!(fabs(got / m->outer - unit) <= allowed))
            return false;
        finite++;
    }
    return finite >= LEAST_SAMPLES;
}

static bool is_function_of(const formula *f, double inner, meaning *m) {
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        double x = samples[0] / inner;
        m->func = functions[i];
        m->inner = inner;
        m->outer = evaluate(f, x) / activate(m->func, samples[0]);
        m->outer = fabs(m->outer - 1) < TOLERANCE ? 1 : m->outer;
        if (isnormal(m->outer) && f->count > 1 + (m->outer != 1) && agrees(f, m))
            return true;
    }
    return false;
}

static bool find_meaning(const formula *f, meaning *m) {
    m->func = BIR_FUNC_IDENTITY;
    m->shift = evaluate(f, 0);
    m->outer = evaluate(f, 1) - m->shift;
    if ((isnormal(m->outer) && agrees(f, m)) || is_function_of(f, 1, m))
        return true;
    for (int step = 0; step < f->count; step++) {
        LOOP_FOREACH_OPERAND (operand, f->steps[step]) {
            if (operand->kind == BIR_IMMEDIATE && isnormal(operand->value) &&
                (is_function_of(f, operand->value, m) || is_function_of(f, -operand->value, m)))
                return true;
        }
    }
    return false;
}

/* Returns the latest instruction that could join, and whether the formula now has one input. */
static loop_node *survey(const formula *f, bir_operand *input, bool *has_one_input) {
    loop_node *latest = NULL, *root = f->steps[0];
    input->kind = BIR_OTHER;
    *has_one_input = true;
    for (int step = 0; step < f->count; step++) {
        loop_node *node = f->steps[step];
        for (bir_operand *in = loop_ins(node); in < loop_ins(node) + node->instr.in_count; in++) {
            if (in->kind != BIR_ACCESS)
                continue;
            loop_node *maker = loop_producer(f->tree, node, in);
            if (step_making(f, in) >= 0) {
                *has_one_input &= maker != NULL;
                continue;
            }
            *has_one_input &=
                (node == root || loop_inputs_last(f->tree, node, root)) &&
                (input->kind == BIR_OTHER || loop_operands_equal(f->tree, root, input, node, in));
            *input = *in;
            if (maker && is_analytic(f->tree, maker) && (!latest || loop_precedes(latest, maker)))
                latest = maker;
        }
    }
    return latest;
}

/* The longest formula that ends at `node` and has a meaning; returns its first instruction. */
static const loop_node *recognize(loop_tree *tree, loop_node *node, meaning *found) {
    formula f = {tree, {node}, 1};
    const loop_node *first = NULL;
    for (loop_node *next = is_analytic(tree, node) ? node : NULL; next;) {
        meaning m;
        bool has_one_input;
        next = survey(&f, &m.input, &has_one_input);
        if (f.count > 1 && has_one_input && find_meaning(&f, &m)) {
            *found = m;
            first = f.steps[f.count - 1];
        }
        if (f.count == MOST_STEPS)
            break;
        f.steps[f.count++] = next;
    }
    return first;
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    meaning m;
    return recognize(tree, at.node, &m) ? NULL : "it ends no function that one activation has";
}

static void apply(loop_tree *tree, loop_request at) {
    meaning m = {0};
    recognize(tree, at.node, &m);
    bir_operand result = *at.node->operands;
    loop_affine rest = {bir_immediate((float)m.outer), bir_immediate(m.func ? 0 : (float)m.shift)};
    loop_note_accuracy(tree, LOOP_ROUNDS_OTHERWISE);
    if (!m.func) {
        loop_replace(tree, at.node, loop_affine_operation(rest, result, m.input));
        return;
    }
    loop_operation activation = {BIR_OP_ACTIVATION,
                                 {.func = m.func},
                                 m.inner == 1 ? 1 : 3,
                                 {result, m.input, bir_immediate(0), bir_immediate(m.inner)}};
    loop_replace(tree, at.node, activation);
    if (m.outer != 1)
        loop_add_after(tree, at.node, loop_affine_operation(rest, result, result));
}

static uint32_t describe(loop_tree *tree, loop_request at, buffer *text) {
    meaning m = {0};
    const loop_node *first = recognize(tree, at.node, &m);
    uint32_t from = bir_source_at(tree->program, first->instr.source)->line;
    uint32_t to = bir_source_at(tree->program, at.node->instr.source)->line;
    if (from == to)
        buffer_add(text, "This line computes ");
    else
        buffer_format(text, "Lines %u to %u compute ", from, to);
    for (const char *letter = m.func ? bir_func_names[m.func] : ""; *letter; letter++)
        buffer_format(text, "%c", tolower((unsigned char)*letter));
    buffer_add(text, m.func ? ": use one activation." : "a scaling: use one tensor_scalar.");
    return first->instr.source;
}

const loop_rewrite loop_function = {.name = "function",
                                    .site = LOOP_AT_INSTRUCTION,
                                    .obstacle = obstacle,
                                    .apply = apply,
                                    .describe = describe,
                                    .joins = true};
