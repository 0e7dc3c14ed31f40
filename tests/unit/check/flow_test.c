/* The walk from the end must find what a byte-by-byte run from the start does, on random programs
 * of strided, reversed and overlapping accesses. */
#include "base/numeric.h"
#include "base/rng.h"
#include "bir/build.h"
#include "bir/region.h"
#include "check/check.h"
#include "support/check.h"

#include <string.h>

enum { INPUT, OUTPUT, SCRATCH, TILE, PLACED = TILE + 2, TENSORS = PLACED + 2 };
enum { ROWS = 8, ROW_BYTES = 32, BYTES = ROWS * ROW_BYTES, MOST_ELEMENTS = 64, SEEDS = 4000 };
enum { PLACED_APART = 12 };

/* What went into a value. */
typedef struct origin {
    uint64_t input_bytes[BYTES / 64];
    bool unwritten, overwritten;
} origin;

typedef struct byte_state {
    origin value;
    uint32_t writers; /* bit n: it was written through tensor n */
    uint32_t last_writer;
} byte_state;

typedef struct model {
    bir_program *program;
    rng random;
    byte_state memories[PLACED + 1][ROWS * 2 * ROW_BYTES];
} model;

static int64_t below(model *self, int64_t bound) {
    return (int64_t)rng_below(&self->random, (uint64_t)bound);
}

static void join(origin *into, origin other) {
    for (size_t i = 0; i < COUNT_OF(into->input_bytes); i++)
        into->input_bytes[i] |= other.input_bytes[i];
    into->unwritten |= other.unwritten;
    into->overwritten |= other.overwritten;
}

static byte_state *element_at(model *self, bir_operand access, int64_t index) {
    const bir_pattern *pattern = bir_pattern_of(self->program, &access);
    int64_t element = access.offset;
    for (size_t d = pattern->rank; d-- > 0; index /= pattern->dims[d].count)
        element += index % pattern->dims[d].count * pattern->dims[d].step;
    int64_t byte = element * bir_dtypes[access.dtype].bytes;
    if (access.tensor < PLACED)
        return &self->memories[access.tensor][byte];
    return &self->memories[PLACED][byte / ROW_BYTES * 2 * ROW_BYTES + byte % ROW_BYTES +
                                   (access.tensor - PLACED) * (int64_t)PLACED_APART];
}

static origin read_element(model *self, bir_operand access, int64_t index) {
    origin value = {0};
    const byte_state *byte = element_at(self, access, index);
    for (uint32_t i = 0; i < bir_dtypes[access.dtype].bytes; i++, byte++) {
        join(&value, byte->value);
        value.unwritten |= !byte->writers;
        value.overwritten |=
            byte->writers >> access.tensor & 1 && byte->last_writer != access.tensor;
    }
    return value;
}

static bool repeats_elements(model *self, bir_operand access, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        for (int64_t j = 0; j < i; j++) {
            if (element_at(self, access, i) == element_at(self, access, j))
                return true;
        }
    }
    return false;
}

/* Of [rows, columns], in one of the tensors from `first` on. */
static bir_operand random_access(model *self, uint32_t first, int64_t rows, int64_t columns,
                                 bool is_written) {
    static const int64_t steps[] = {1, 1, 1, 2, -1, 0, 3, 4, 8, 16};
    for (;;) {
        uint32_t tensor = first + (uint32_t)below(self, TENSORS - first);
        bir_dtype dtype = below(self, 4) ? BIR_FLOAT32 : BIR_BFLOAT16;
        int64_t pitch = ROW_BYTES / bir_dtypes[dtype].bytes, inner = columns % 2 ? 1 : 2;
        bir_dim dims[] = {{.step = tensor < TILE ? below(self, 12) : pitch * (1 + !below(self, 6)),
                           .count = rows},
                          {.step = steps[below(self, 10)], .count = columns / inner},
                          {.step = steps[below(self, 10)], .count = inner}};
        if (below(self, 2))
            dims[1].step = dims[2].step * inner;
        bir_operand access = bir_access(self->program, tensor, below(self, ROWS * pitch),
                                        bir_add_pattern(self->program, dims, 3, NULL));
        access.dtype = dtype;
        bir_region region;
        if (bir_locate(self->program, &access, &region) &&
            !(is_written && repeats_elements(self, access, rows * columns)))
            return access;
    }
}

typedef enum operation {
    COPY,
    TRANSPOSE,
    ADD,
    SCALE,
    SCAN,
    REDUCE,
    MATMUL,
    MASK,
    OPERATIONS
} operation;

typedef struct instruction {
    operation kind;
    int64_t rows, columns, depth;
    bir_attrs attrs;
    bir_operand operands[4];
} instruction;

static bool passes_mask(const model *self, const instruction *at, int64_t row, int64_t column) {
    size_t length;
    const int64_t *pairs = bir_list(self->program, at->attrs.list, &length);
    int64_t value = (int64_t)at->operands[2].value + row * at->attrs.channel_multiplier +
                    column / pairs[3] * pairs[0] + column % pairs[3] * pairs[2];
    return at->attrs.op0 == BIR_ALU_GE   ? value >= 0
           : at->attrs.op0 == BIR_ALU_LT ? value < 0
                                         : value == 0;
}

static origin compute(model *self, const instruction *at, int64_t row, int64_t column) {
    const bir_operand *ins = at->operands + 1;
    int64_t index = row * at->columns + column;
    origin value = {0};
    if (at->kind == TRANSPOSE)
        return read_element(self, ins[0], column * at->rows + row);
    if (at->kind == COPY || at->kind == ADD || at->kind == SCALE ||
        (at->kind == MASK && passes_mask(self, at, row, column)))
        value = read_element(self, ins[0], index);
    if (at->kind == ADD || at->kind == SCALE || at->kind == SCAN)
        join(&value, read_element(self, ins[1], at->kind == ADD ? index : row));
    for (int64_t i = index - column; at->kind == SCAN && i <= index; i++) {
        join(&value, read_element(self, ins[0], i));
        join(&value, read_element(self, ins[2], i));
    }
    for (int64_t k = 0; at->kind == REDUCE && k < at->depth; k++)
        join(&value, read_element(self, ins[0], index * at->depth + k));
    for (int64_t k = 0; at->kind == MATMUL && k < at->depth; k++) {
        join(&value, read_element(self, ins[0], k * at->columns + column));
        join(&value, read_element(self, ins[1], k * at->rows + row));
    }
    if (at->attrs.accumulation == BIR_ACCUMULATION_ADD)
        join(&value, read_element(self, at->operands[0], index));
    return value;
}

static void run(model *self, const instruction *at, bir_opcode opcode, uint16_t in_count) {
    origin values[MOST_ELEMENTS];
    bir_operand out = at->operands[0];
    for (int64_t i = 0; i < at->rows * at->columns; i++)
        values[i] = compute(self, at, i / at->columns, i % at->columns);
    for (int64_t i = 0; i < at->rows * at->columns; i++) {
        byte_state *byte = element_at(self, out, i);
        for (uint32_t b = 0; b < bir_dtypes[out.dtype].bytes; b++)
            byte[b] = (byte_state){values[i], byte[b].writers | 1 << out.tensor, out.tensor};
    }
    bir_instr instr = {.opcode = opcode,
                       .out_count = 1,
                       .in_count = in_count,
                       .attrs = bir_add_attrs(self->program, &at->attrs)};
    bir_add_instr(self->program, instr, at->operands);
}

static void add_random(model *self) {
    static const bir_alu comparisons[] = {BIR_ALU_GE, BIR_ALU_LT, BIR_ALU_EQ};
    instruction at = {.kind = (operation)below(self, OPERATIONS)};
    at.rows = 1 + below(self, 4);
    at.columns = 1 + below(self, 4);
    at.depth = 1 + below(self, 2);
    int64_t rows = at.rows, columns = at.columns;
    bir_operand *ins = at.operands + 1;
    at.operands[0] = random_access(self, OUTPUT, rows, columns, true);
    ins[0] = random_access(self, INPUT, rows, columns, false);
    ins[1] = random_access(self, INPUT, rows, at.kind == ADD ? columns : 1, false);
    ins[2] = random_access(self, INPUT, rows, columns, false);
    if (at.kind == COPY || at.kind == TRANSPOSE) {
        if (at.kind == TRANSPOSE || below(self, 2))
            ins[0] = random_access(self, INPUT, at.columns, at.rows, false);
        at.attrs.dma_mode = at.kind == TRANSPOSE ? BIR_DMA_TRANSPOSE : BIR_DMA_COPY;
        run(self, &at, BIR_OP_DMA_COPY, 1);
    } else if (at.kind == REDUCE) {
        ins[0] = random_access(self, INPUT, rows, columns * at.depth, false);
        run(self, &at, BIR_OP_TENSOR_REDUCE, 1);
    } else if (at.kind == MATMUL) {
        ins[0] = random_access(self, INPUT, at.depth, at.columns, false);
        ins[1] = random_access(self, INPUT, at.depth, at.rows, false);
        at.attrs.accumulation = below(self, 2) ? BIR_ACCUMULATION_ADD : BIR_ACCUMULATION_START;
        run(self, &at, BIR_OP_MATMULT, 2);
    } else if (at.kind == MASK) {
        int64_t pairs[] = {below(self, 5) - 2, columns, below(self, 5) - 2, 1 + below(self, 4)};
        at.attrs = (bir_attrs){.op0 = comparisons[below(self, 3)],
                               .channel_multiplier = below(self, 3) - 1,
                               .list = bir_add_list(self->program, pairs, COUNT_OF(pairs))};
        ins[1] = bir_immediate((double)below(self, 5) - 2);
        ins[2] = bir_immediate(0);
        run(self, &at, BIR_OP_TENSOR_SCALAR_AFFINE_SELECT, 3);
    } else {
        at.attrs = (bir_attrs){.op0 = BIR_ALU_ADD, .is_tensor_tensor_scan = at.kind == SCAN};
        run(self, &at, at.kind == ADD ? BIR_OP_TENSOR_TENSOR : BIR_OP_TENSOR_SCALAR_PTR,
            at.kind == SCAN ? 3 : 2);
    }
}

/* Most tensors start as a copy of most of the input, so that not every program has a problem. */
static void add_start(model *self, uint32_t tensor) {
    instruction at = {.kind = COPY, .rows = ROWS, .columns = ROW_BYTES / 4 - !below(self, 4)};
    bir_dim dims[] = {{.step = ROW_BYTES / 4, .count = ROWS}, {.step = 1, .count = at.columns}};
    uint32_t pattern = bir_add_pattern(self->program, dims, 2, NULL);
    at.operands[0] = bir_access(self->program, tensor, 0, pattern);
    at.operands[1] = bir_access(self->program, INPUT, 0, pattern);
    if (below(self, 8))
        run(self, &at, BIR_OP_DMA_COPY, 1);
}

static void build(model *self) {
    bir_program *program = self->program = bir_program_new(target_default());
    bir_begin_function(program, "main", 0);
    for (uint32_t id = 0; id < TENSORS; id++) {
        if (id < TILE)
            bir_add_dram(program, "t", BIR_FLOAT32, (int64_t[]){BYTES / 4}, 1);
        else
            bir_add_tile(program, "t", BIR_SBUF, BIR_FLOAT32, ROWS, ROW_BYTES / 4);
        bir_tensor *tensor = &program->tensors.items[id];
        tensor->input = id == INPUT;
        tensor->output = id == OUTPUT;
        tensor->allocated = tensor->pinned = id >= PLACED;
        tensor->address = id >= PLACED ? 2040 + (id - PLACED) * PLACED_APART : 0;
    }
    for (size_t i = 0; i < BYTES; i++) {
        self->memories[INPUT][i] = (byte_state){.writers = 1 << INPUT, .last_writer = INPUT};
        self->memories[INPUT][i].value.input_bytes[i / 64] = UINT64_C(1) << i % 64;
    }
    for (uint32_t id = below(self, 2) ? OUTPUT : SCRATCH; id < TENSORS; id++)
        add_start(self, id);
    for (int64_t left = 1 + below(self, 24); left > 0; left--)
        add_random(self);
    bir_end_block(program);
}

static void check_seed(uint64_t seed, size_t counts[CHECK_KIND_COUNT]) {
    static model self;
    memset(&self, 0, sizeof self);
    self.random = (rng){seed};
    build(&self);
    origin all = {0};
    uint64_t written = 0, read = 0;
    for (size_t i = 0; i < BYTES; i++) {
        written += self.memories[OUTPUT][i].writers != 0;
        join(&all, self.memories[OUTPUT][i].value);
    }
    for (size_t i = 0; i < COUNT_OF(all.input_bytes); i++)
        read += (uint64_t)__builtin_popcountll(all.input_bytes[i]);

    trn_error error;
    check_problems problems = {0};
    check_coverage coverage = {0};
    bool found[CHECK_KIND_COUNT] = {0};
    assert_ok(check_program(self.program, &problems, &coverage, &error));
    VEC_FOREACH (problem, &problems.list)
        found[problem->kind] = true;
    if (!coverage.is_known || coverage.parameters.items->read != read ||
        coverage.results.items->written != written ||
        found[CHECK_UNFILLED_OUTPUT] != (written < BYTES) ||
        found[CHECK_UNWRITTEN_READ] != all.unwritten ||
        found[CHECK_OVERWRITTEN_TILE] != all.overwritten)
        fail_msg("seed %d: the model reads %d and writes %d bytes; unwritten %d, overwritten %d",
                 (int)seed, (int)read, (int)written, all.unwritten, all.overwritten);
    for (size_t kind = 0; kind < CHECK_KIND_COUNT; kind++)
        counts[kind] += found[kind];
    check_problems_free(&problems);
    check_coverage_free(&coverage);
    bir_program_free(self.program);
}

static void problems_and_coverage_match_a_byte_model(void **state) {
    (void)state;
    size_t counts[CHECK_KIND_COUNT] = {0};
    for (uint64_t seed = 0; seed < SEEDS; seed++)
        check_seed(seed, counts);
    for (size_t kind = CHECK_UNWRITTEN_READ; kind <= CHECK_OVERWRITTEN_TILE; kind++)
        assert_in_range(counts[kind], SEEDS / 10, SEEDS - SEEDS / 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(problems_and_coverage_match_a_byte_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
