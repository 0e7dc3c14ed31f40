#include "support/random_kernels.h"

#include "base/numeric.h"
#include "base/rng.h"
#include "bir/build.h"
#include "bir/expr.h"

enum { MOST_DEPTH = 3, MOST_VALUES = 64, MOST_TRIPS = 5, HEIGHT = 8, WIDE = 512 };

/* `width` columns of a tile, from a place that may move. */
typedef struct value {
    uint32_t tensor;
    bir_expr column;
    int64_t parts; /* of a staged tile, that a loop may step through; else 0 */
} value;

typedef struct generator {
    bir_program *program;
    rng random;
    uint32_t input, results;
    int64_t width;
    bir_expr size; /* of an edge tile; else 0 */
    bir_expr indices[MOST_DEPTH + 2];
    int64_t trips[MOST_DEPTH + 2];
    int depth;
    value values[MOST_VALUES];
    int count;
} generator;

static int64_t pick(generator *g, int64_t bound) {
    return (int64_t)rng_below(&g->random, (uint64_t)bound);
}

static bir_expr plus_times(generator *g, bir_expr base, bir_expr index, int64_t step) {
    return bir_expr_binary(g->program, BIR_EXPR_ADD, base,
                           bir_expr_with(g->program, BIR_EXPR_MUL, index, step));
}

static int64_t pitch_of(const generator *g, uint32_t tensor) {
    return (int64_t)(g->program->tensors.items[tensor].partition_bytes / sizeof(float));
}

static bir_operand strided(generator *g, uint32_t tensor, bir_expr offset, int64_t row_step,
                           bir_dim columns) {
    bir_dim dims[] = {{.step = row_step, .count = HEIGHT}, columns};
    return bir_access(g->program, tensor, 0,
                      bir_add_pattern(g->program, dims, 2, &(bir_pattern){.offset_expr = offset}));
}

static bir_dim row_of(const generator *g) {
    return (bir_dim){.step = 1, .count = g->width, .count_expr = g->size};
}

static bir_operand all_of(generator *g, value v) {
    return strided(g, v.tensor, v.column, pitch_of(g, v.tensor), row_of(g));
}

static bir_operand one_of(generator *g, value v, bir_expr column) {
    return strided(g, v.tensor, plus_times(g, v.column, column, 1), pitch_of(g, v.tensor),
                   (bir_dim){.step = 1, .count = 1});
}

static value declare(generator *g, bir_space space, int64_t columns) {
    uint32_t tile = bir_add_tile(g->program, "t", space, BIR_FLOAT32, HEIGHT, columns);
    bir_declare(g->program, tile, 0);
    return (value){.tensor = tile};
}

#define ADD(g, opcode, attrs, ...)                      \
    add(g, opcode, attrs, (bir_operand[]){__VA_ARGS__}, \
        sizeof((bir_operand[]){__VA_ARGS__}) / sizeof(bir_operand))

static bir_instr *add(generator *g, bir_opcode opcode, bir_attrs attrs, const bir_operand *operands,
                      size_t count) {
    bir_instr instr = {.opcode = opcode,
                       .out_count = 1,
                       .in_count = (uint16_t)(count - 1),
                       .attrs = bir_add_attrs(g->program, &attrs)};
    uint32_t id = bir_add_instr(g->program, instr, operands);
    return &g->program->instrs.items[id];
}

static const bir_attrs plain;

static bir_attrs by(bir_alu op) {
    return (bir_attrs){.op0 = op};
}

static bir_attrs through(bir_func func) {
    return (bir_attrs){.func = func};
}

static value keep(generator *g, value v) {
    g->values[MIN(g->count, MOST_VALUES - 1)] = v;
    g->count = MIN(g->count + 1, MOST_VALUES);
    return v;
}

static bir_expr open_loop(generator *g, int64_t trips) {
    g->trips[g->depth] = trips;
    return g->indices[g->depth++] =
               bir_begin_loop(g->program, "i", 0, bir_expr_const(g->program, trips), 1, 0);
}

static void close_loop(generator *g, int values) {
    bir_end_block(g->program);
    g->depth--;
    g->count = values;
}

/* Each loop moves it along the rows, down them, or not at all. */
static bir_operand part_of_input(generator *g) {
    bir_expr offset = bir_expr_const(g->program, pick(g, 2) * pick(g, 3));
    int64_t across = g->width, down = HEIGHT;
    for (int d = g->depth; d-- > 0;) {
        int64_t way = pick(g, 3);
        if (way == 0 && across * g->trips[d] < RANDOM_KERNEL_COLUMNS) {
            offset = plus_times(g, offset, g->indices[d], across);
            across *= g->trips[d];
        } else if (way == 1 && down * g->trips[d] <= RANDOM_KERNEL_ROWS) {
            offset = plus_times(g, offset, g->indices[d], down * RANDOM_KERNEL_COLUMNS);
            down *= g->trips[d];
        }
    }
    if (g->width == HEIGHT && across == g->width && !g->size && pick(g, 4) == 0)
        return strided(g, g->input, offset, 1,
                       (bir_dim){.step = RANDOM_KERNEL_COLUMNS, .count = HEIGHT});
    return strided(g, g->input, offset, RANDOM_KERNEL_COLUMNS, row_of(g));
}

static value load(generator *g) {
    value v = declare(g, BIR_SBUF, g->width);
    ADD(g, BIR_OP_LOAD, plain, all_of(g, v), part_of_input(g));
    return keep(g, v);
}

/* The latest is the likeliest. */
static value any_value(generator *g) {
    if (g->count == 0 || pick(g, 5) == 0)
        return load(g);
    value v = g->values[pick(g, 2) ? g->count - 1 : pick(g, g->count)];
    for (int d = g->depth; v.parts && d-- > 0;) {
        if (g->trips[d] <= v.parts && (g->trips[d] == v.parts || pick(g, 2)))
            return (value){v.tensor, plus_times(g, 0, g->indices[d], g->width), 0};
    }
    return v;
}

/* With a place for each iteration, in a tensor of its own. */
static bir_operand store(generator *g, value v, bool is_result) {
    int64_t shape[] = {HEIGHT, g->width};
    bir_expr offset = 0;
    for (int d = g->depth; d-- > 0; shape[1] *= g->trips[d])
        offset = plus_times(g, offset, g->indices[d], shape[1]);
    uint32_t tensor = g->program->functions.count > 1 && is_result ? BIR_NONE : 0;
    g->results += is_result;
    VEC_FOREACH (known, &g->program->tensors)
        tensor = tensor && known->output == g->results
                     ? (uint32_t)(known - g->program->tensors.items)
                     : tensor;
    if (!tensor) {
        tensor = bir_add_dram(g->program, "stored", BIR_FLOAT32, shape, 2);
        g->program->tensors.items[tensor].output = is_result ? g->results : 0;
    }
    bir_operand place = strided(g, tensor, offset, shape[1], row_of(g));
    ADD(g, BIR_OP_SAVE, plain, place, all_of(g, v));
    return place;
}

static value apply(generator *g, bir_opcode opcode, bir_attrs attrs, value x, bir_operand y) {
    bir_operand first = all_of(g, x);
    value v = declare(g, BIR_SBUF, g->width);
    add(g, opcode, attrs, (bir_operand[]){all_of(g, v), first, y}, y.kind == BIR_OTHER ? 2 : 3);
    return keep(g, v);
}

static const bir_operand nothing = {.kind = BIR_OTHER};

static bir_alu any_operator(generator *g) {
    static const bir_alu ops[] = {BIR_ALU_ADD, BIR_ALU_SUBTRACT, BIR_ALU_MULTIPLY, BIR_ALU_MAX};
    return ops[pick(g, COUNT_OF(ops))];
}

static void add_arithmetic(generator *g) {
    value x = any_value(g), y = any_value(g);
    bir_attrs attrs = by(any_operator(g));
    int64_t kind = pick(g, 6);
    attrs.reverse0 = kind < 2 && pick(g, 2);
    if (kind == 0)
        apply(g, BIR_OP_TENSOR_SCALAR_PTR, attrs, x, bir_immediate(0.25 * (double)pick(g, 4)));
    else if (kind == 1)
        apply(g, BIR_OP_TENSOR_SCALAR_PTR, attrs, x, one_of(g, y, 0));
    else if (kind == 2)
        apply(g, BIR_OP_TENSOR_TENSOR, attrs, x, all_of(g, y));
    else if (kind == 3)
        apply(g, BIR_OP_TENSOR_COPY, plain, x, nothing);
    else if (kind == 4)
        apply(g, BIR_OP_ACTIVATION, through(BIR_FUNC_TANH), x, nothing);
    else /* in place, perhaps in a tile of an outer loop */
        ADD(g, BIR_OP_ACTIVATION, through(BIR_FUNC_TANH), all_of(g, x), all_of(g, x));
}

static void add_sigmoid(generator *g) {
    value x = any_value(g);
    value v = apply(g, BIR_OP_TENSOR_SCALAR_PTR, by(BIR_ALU_MULTIPLY), x, bir_immediate(-0.25));
    v = apply(g, BIR_OP_ACTIVATION, through(BIR_FUNC_EXP), v, nothing);
    v = apply(g, BIR_OP_TENSOR_SCALAR_PTR, by(BIR_ALU_ADD), v,
              bir_immediate(1 + (pick(g, 4) == 0)));
    g->count -= 3;
    apply(g, BIR_OP_RECIPROCAL, plain, v, nothing);
}

static void add_matmul(generator *g) {
    value sum = declare(g, BIR_PSUM, g->width);
    int values = g->count;
    bool states_start = pick(g, 2);
    bir_expr k = open_loop(g, 2 + pick(g, 2));
    bir_operand moving = all_of(g, any_value(g));
    value left = any_value(g);
    bir_operand stationary = strided(g, left.tensor, left.column, pitch_of(g, left.tensor),
                                     (bir_dim){.step = 1, .count = HEIGHT});
    for (int rest = 0; rest <= states_start; rest++) {
        bir_attrs attrs = {.accumulation = !states_start ? 0
                                           : rest        ? BIR_ACCUMULATION_ADD
                                                         : BIR_ACCUMULATION_START};
        bir_expr when = plus_times(g, bir_expr_const(g->program, -rest), k, rest ? 1 : -1);
        ADD(g, BIR_OP_MATMULT, attrs, all_of(g, sum), moving, stationary)->predicate =
            states_start ? when : 0;
    }
    close_loop(g, values);
    sum = apply(g, BIR_OP_TENSOR_COPY, plain, sum, nothing);
    g->count--;
    apply(g, BIR_OP_TENSOR_SCALAR_PTR, by(BIR_ALU_MULTIPLY), sum, bir_immediate(1.0 / 16));
}

/* Over a row, and perhaps over a loop too. */
static void add_reduction(generator *g) {
    bir_alu op = pick(g, 2) ? BIR_ALU_ADD : BIR_ALU_MAX;
    value total = declare(g, BIR_SBUF, 1);
    int values = g->count;
    bir_expr index = pick(g, 2) ? open_loop(g, 2 + pick(g, 3)) : 0;
    value terms = apply(g, BIR_OP_TENSOR_SCALAR_PTR, by(BIR_ALU_MULTIPLY), any_value(g),
                        bir_immediate(1.0 / (double)g->width));
    value part = index ? declare(g, BIR_SBUF, 1) : total;
    ADD(g, BIR_OP_TENSOR_REDUCE, by(op), one_of(g, part, 0), all_of(g, terms));
    if (index) {
        bir_operand sum = one_of(g, total, 0);
        ADD(g, BIR_OP_TENSOR_COPY, plain, sum, one_of(g, part, 0))->predicate =
            plus_times(g, 0, index, -1);
        ADD(g, BIR_OP_TENSOR_TENSOR, by(op), sum, sum, one_of(g, part, 0))->predicate =
            bir_expr_with(g->program, BIR_EXPR_ADD, index, -1);
        close_loop(g, values);
    }
    apply(g, BIR_OP_TENSOR_SCALAR_PTR, by(BIR_ALU_SUBTRACT), any_value(g), one_of(g, total, 0));
}

/* As a scan, or element by element. */
static void add_recurrence(generator *g) {
    value a = apply(g, BIR_OP_ACTIVATION, through(BIR_FUNC_SIGMOID), any_value(g), nothing);
    value b = any_value(g), out = declare(g, BIR_SBUF, g->width);
    bir_attrs both = {.op0 = BIR_ALU_MULTIPLY, .op1 = BIR_ALU_ADD};
    if (g->width > HEIGHT || g->size || pick(g, 3) == 0) {
        both.is_tensor_tensor_scan = true;
        ADD(g, BIR_OP_TENSOR_SCALAR_PTR, both, all_of(g, out), all_of(g, a), bir_immediate(0.5),
            all_of(g, b));
    } else {
        bir_operand state = one_of(g, declare(g, BIR_SBUF, 1), 0);
        ADD(g, BIR_OP_MEMSET, plain, state, bir_immediate(0.5));
        bir_expr t = open_loop(g, g->width);
        ADD(g, BIR_OP_TENSOR_SCALAR_PTR, both, state, state, one_of(g, a, t), one_of(g, b, t));
        ADD(g, BIR_OP_TENSOR_COPY, plain, one_of(g, out, t), state);
        close_loop(g, g->count);
    }
    apply(g, BIR_OP_ACTIVATION, through(BIR_FUNC_TANH), out, nothing);
}

/* Each result is a weighted sum of two neighbours; the last is a copy. */
static void add_filter(generator *g) {
    value data = any_value(g), weights = any_value(g), out = declare(g, BIR_SBUF, g->width);
    bir_dim taps = {.step = 1, .count = 2}, results = {.step = 1, .count = g->width - 1};
    bir_dim rows = {.step = 2 * results.count, .count = HEIGHT};
    value product = declare(g, BIR_SBUF, rows.step);
    const value *sides[] = {&product, &data, &weights};
    bir_operand views[3];
    for (int i = 0; i < 3; i++) {
        rows.step = pitch_of(g, sides[i]->tensor);
        results.step = 2 - i;
        bir_pattern extras = {.offset_expr = sides[i]->column};
        views[i] =
            bir_access(g->program, sides[i]->tensor, 0,
                       bir_add_pattern(g->program, (bir_dim[]){rows, results, taps}, 3, &extras));
    }
    ADD(g, BIR_OP_TENSOR_COPY, plain, all_of(g, out), all_of(g, data));
    add(g, BIR_OP_TENSOR_TENSOR, by(BIR_ALU_MULTIPLY), views, 3);
    results.step = 1;
    ADD(g, BIR_OP_TENSOR_REDUCE, by(BIR_ALU_ADD), strided(g, out.tensor, 0, g->width, results),
        views[0]);
    keep(g, out);
}

static void add_staged_tile(generator *g) {
    int64_t parts = g->width == WIDE ? 4 : 2 + pick(g, 3);
    value staged = declare(g, BIR_SBUF, parts * g->width);
    int values = g->count;
    staged.column = plus_times(g, 0, open_loop(g, parts), g->width);
    if (pick(g, 2)) {
        ADD(g, BIR_OP_LOAD, plain, all_of(g, staged), part_of_input(g));
    } else {
        bir_operand from = all_of(g, any_value(g));
        ADD(g, BIR_OP_TENSOR_COPY, plain, all_of(g, staged), from);
    }
    close_loop(g, values);
    keep(g, (value){staged.tensor, 0, parts});
}

static void add_round_trip(generator *g) {
    bir_operand place = store(g, any_value(g), false);
    value back = declare(g, BIR_SBUF, g->width);
    ADD(g, BIR_OP_LOAD, plain, all_of(g, back), place);
    keep(g, back);
}

static void add_body(generator *g);

static void add_loop(generator *g) {
    int values = g->count;
    int64_t trips = g->width == WIDE ? 2 + 2 * pick(g, 2) : 2 + pick(g, MOST_TRIPS - 1);
    bir_expr index = open_loop(g, trips), outer_size = g->size;
    if (!g->size && g->width > 2 && pick(g, 6) == 0) {
        bir_expr whole = bir_expr_const(g->program, trips * g->width - 1 - pick(g, g->width - 1));
        g->size = bir_expr_with(g->program, BIR_EXPR_MIN, plus_times(g, whole, index, -g->width),
                                g->width);
    }
    add_body(g);
    g->size = outer_size;
    close_loop(g, values);
}

static void add_body(generator *g) {
    bool is_full = !g->size && g->width >= HEIGHT;
    for (int64_t count = 1 + pick(g, 4); count > 0; count--) {
        int64_t kind = pick(g, 20);
        if (kind < 6 - g->depth && g->depth < MOST_DEPTH - (g->width == WIDE))
            add_loop(g);
        else if (kind < 11)
            add_arithmetic(g);
        else if (kind < 12)
            add_sigmoid(g);
        else if (kind < 14 && is_full)
            add_matmul(g);
        else if (kind < 15)
            add_reduction(g);
        else if (kind < 16)
            add_recurrence(g);
        else if (kind < 17 && is_full)
            add_filter(g);
        else if (kind < 18)
            add_round_trip(g);
        else
            add_staged_tile(g);
    }
    store(g, any_value(g), true);
}

bir_program *random_kernel(uint64_t seed) {
    static const int64_t shape[] = {RANDOM_KERNEL_ROWS, RANDOM_KERNEL_COLUMNS};
    static const int64_t widths[] = {2, HEIGHT, HEIGHT, HEIGHT, 12, 16, WIDE};
    bir_program *program = bir_program_new(target_find(seed % 2 ? "trn1" : "trn2"));
    uint32_t input = 0;
    for (uint32_t core = 0; program && core <= (seed % 8 == 0); core++) {
        generator g = {.program = program, .random = {seed}};
        bir_begin_function(program, "sg0000", core);
        if (core == 0)
            input = bir_add_dram(program, "input", BIR_FLOAT32, shape, 2);
        program->tensors.items[g.input = input].input = 1;
        g.width = widths[pick(&g, COUNT_OF(widths))];
        if (pick(&g, 2) || g.width == WIDE)
            add_staged_tile(&g);
        for (int64_t loops = 1 + pick(&g, 2); loops > 0; loops--)
            add_loop(&g);
        bir_end_block(program);
    }
    return program;
}
