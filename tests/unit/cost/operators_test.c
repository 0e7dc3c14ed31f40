/* No free lunch: every opcode, operator and engine that the rules accept has a source for its
 * price, or is marked as a guess that is no cheaper than the documented way. */
#include "base/numeric.h"
#include "bir/build.h"
#include "check/rules/rules.h"
#include "cost/oracle.h"
#include "support/check.h"

#define OP(name) (UINT64_C(1) << BIR_ALU_##name)
#define FOLDS (OP(ADD) | OP(SUBTRACT) | OP(MULTIPLY) | OP(MAX) | OP(MIN))
#define COMPARISONS (OP(EQ) | OP(NE) | OP(GT) | OP(GE) | OP(LT) | OP(LE))
#define LOGICAL (OP(LOGICAL_AND) | OP(LOGICAL_OR) | OP(LOGICAL_XOR))
#define BITS                                                                                 \
    (OP(BITWISE_AND) | OP(BITWISE_OR) | OP(BITWISE_XOR) | OP(BITWISE_NOT) | OP(SHIFT_LEFT) | \
     OP(SHIFT_RIGHT) | OP(SHIFT_RIGHT_SIGNED))
#define ONE_PASS \
    (FOLDS | COMPARISONS | LOGICAL | BITS | OP(ABS) | OP(ABS_MAX) | OP(ABS_MIN) | OP(AVERAGE))

enum { ELEMENTS = 4096 };

/* No instruction beats the fastest mode, which takes four elements in a cycle. */
typedef enum price_floor {
    FASTEST_MODE,
    AN_ACTIVATION,
    FOUR_ACTIVATIONS,
    A_RECIPROCAL
} price_floor;

static const struct {
    engine unit;
    price_floor floor;
    uint64_t operators;
    const char *source; /* NULL for a guess */
} prices[] = {
    {ENGINE_DVE, FASTEST_MODE, ONE_PASS, "the cycles of each operation in the ISA reference"},
    {ENGINE_DVE, A_RECIPROCAL, OP(DIVIDE), "a reciprocal and a product"},
    {ENGINE_DVE, AN_ACTIVATION, OP(RSQRT), "the legacy compiler moves it to another engine"},
    {ENGINE_DVE, A_RECIPROCAL, OP(POW) | OP(MOD), NULL},
    {ENGINE_ACTIVATION, FASTEST_MODE, OP(ADD) | OP(MULTIPLY) | OP(ABS) | OP(RSQRT),
     "an activation"},
    {ENGINE_POOL, FOUR_ACTIVATIONS, OP(RSQRT), "the ISA tables, on the choice of an engine"},
    {ENGINE_POOL, A_RECIPROCAL, OP(DIVIDE) | OP(POW) | OP(MOD), NULL},
    {ENGINE_POOL, FASTEST_MODE, ONE_PASS, NULL},
};

typedef struct form {
    bir_opcode opcode;
    const char *inputs; /* T for a tile, S for a number */
    bir_attrs attrs;
    int64_t result_elements;
} form;

static const form forms[] = {
    {BIR_OP_TENSOR_TENSOR, "TT", {.op0 = 0}, ELEMENTS},
    {BIR_OP_TENSOR_SCALAR_PTR, "TS", {.reverse0 = true}, ELEMENTS},
    {BIR_OP_TENSOR_SCALAR_PTR, "TS", {.reduce_op = BIR_ALU_ADD, .reverse0 = true}, ELEMENTS},
    {BIR_OP_TENSOR_SCALAR_CACHE, "TS", {.reduce_op = BIR_ALU_ADD, .reverse0 = true}, ELEMENTS},
    {BIR_OP_TENSOR_REDUCE, "T", {.axis = BIR_AXIS_X}, 1},
    {BIR_OP_TENSOR_SCALAR_PTR,
     "TST",
     {.op1 = BIR_ALU_ADD, .reverse0 = true, .is_scalar_tensor_tensor = true},
     ELEMENTS},
    {BIR_OP_TENSOR_SCALAR_PTR,
     "TST",
     {.op1 = BIR_ALU_ADD, .is_tensor_tensor_scan = true},
     ELEMENTS},
};

static bir_program *program_of(const target *chip, form shape, engine unit, bir_dtype dtype) {
    bir_program *program = bir_program_new(chip);
    bir_begin_function(program, "f", 0);
    uint32_t in = bir_add_tile(program, "in", BIR_SBUF, dtype, 128, ELEMENTS);
    uint32_t out = bir_add_tile(program, "out", BIR_SBUF, dtype, 128, shape.result_elements);
    bir_operand operands[4] = {bir_whole(program, out)};
    bir_instr instr = {.opcode = shape.opcode,
                       .engine = unit,
                       .out_count = 1,
                       .attrs = bir_add_attrs(program, &shape.attrs)};
    for (const char *input = shape.inputs; *input; input++)
        operands[++instr.in_count] = *input == 'T' ? bir_whole(program, in) : bir_immediate(1);
    bir_add_instr(program, instr, operands);
    bir_end_block(program);
    return program;
}

static bool is_accepted(bir_program *program) {
    bool accepted = false;
    for (int legacy = 0; legacy < 2; legacy++) {
        check_problems problems = {0};
        program->is_legacy_kernel = legacy;
        accepted |=
            check_rules(program, NKI_UNSTATED, NULL, &problems, NULL) && problems.list.count == 0;
        check_problems_free(&problems);
    }
    return accepted;
}

static cost_record price_of(const bir_program *program) {
    silicon_model model = silicon_model_of(program->target);
    cost_oracle oracle = cost_oracle_of(&model);
    cost_record record;
    trn_error error;
    assert_ok(cost_of(&oracle, program, 0, &record, &error));
    return record;
}

/* Within the time to start an instruction, which differs by engine. */
static double least_ns(const target *chip, price_floor floor, bir_dtype dtype) {
    static const double shares[] = {0.25, 1, 4, 1};
    form shape = {
        floor == A_RECIPROCAL ? BIR_OP_RECIPROCAL : BIR_OP_ACTIVATION, "T", {.op0 = 0}, ELEMENTS};
    bir_program *program = program_of(chip, shape, ENGINE_UNASSIGNED, dtype);
    double ns = price_of(program).issue_ns;
    bir_program_free(program);
    return ns * shares[floor] * 0.75;
}

static bool has_its_price(const bir_program *program, bir_alu op, engine unit, bir_dtype dtype) {
    cost_record record = price_of(program);
    for (size_t i = 0; i < COUNT_OF(prices); i++) {
        if (prices[i].unit == unit && prices[i].operators >> op & 1)
            return record.issue_ns >= least_ns(program->target, prices[i].floor, dtype) &&
                   (prices[i].source || record.traits & COST_GUESSED);
    }
    return false;
}

static int check_form(const target *chip, form shape) {
    static const engine units[] = {ENGINE_DVE, ENGINE_ACTIVATION, ENGINE_POOL};
    static const bir_dtype dtypes[] = {BIR_FLOAT32, BIR_BFLOAT16, BIR_INT32};
    int accepted = 0;
    for (size_t i = 0; i < COUNT_OF(units) * COUNT_OF(dtypes); i++) {
        engine unit = units[i % COUNT_OF(units)];
        bir_dtype dtype = dtypes[i / COUNT_OF(units)];
        bir_program *program = program_of(chip, shape, unit, dtype);
        if (is_accepted(program) && ++accepted &&
            !has_its_price(program, shape.attrs.op0, unit, dtype))
            fail_msg("%s %s of %s on %s of %s", bir_opcodes[shape.opcode].name,
                     bir_alu_names[shape.attrs.op0], bir_dtypes[dtype].name, engine_names[unit],
                     chip->name);
        bir_program_free(program);
    }
    return accepted;
}

static void every_accepted_operator_has_its_price(void **state) {
    (void)state;
    int accepted = 0;
    for (size_t chip = 0; target_at(chip); chip++) {
        for (size_t i = 0; i < COUNT_OF(forms); i++) {
            form shape = forms[i];
            for (shape.attrs.op0 = BIR_ALU_ADD; shape.attrs.op0 < BIR_ALU_COUNT; shape.attrs.op0++)
                accepted += check_form(target_at(chip), shape);
        }
    }
    assert_true(accepted > 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_accepted_operator_has_its_price)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
