/* The vendor's prices, worked out by hand, and the ways of asking an oracle. */
#include "base/numeric.h"
#include "bir/build.h"
#include "cost/oracle.h"
#include "support/check.h"

#include <string.h>

#define SB(type, count) ((cost_shape){BIR_SBUF, BIR_##type, 128, count, 0})
#define PSUM(count) ((cost_shape){BIR_PSUM, BIR_FLOAT32, 128, count, 0})

static const char *const chips[] = {"trn1", "trn2", "trn3"};

static cost_oracle *open_model(const char *model, const char *chip) {
    trn_error error;
    cost_settings settings = {.is_vendor = strcmp(model, "vendor") == 0};
    cost_oracle *oracle = cost_oracle_open(&settings, target_find(chip), &error);
    assert_ok(oracle);
    return oracle;
}

static cost_record price(const char *chip, cost_sketch sketch) {
    cost_oracle *oracle = open_model("vendor", chip);
    cost_record record = cost_estimate(oracle, &sketch);
    cost_oracle_close(oracle);
    return record;
}

#define assert_prices(sketch, ...)               \
    for (size_t i = 0; i < COUNT_OF(chips); i++) \
    assert_int_equal(price(chips[i], sketch).latency_ns, ((uint32_t[]){__VA_ARGS__})[i])

static cost_sketch matmul(cost_shape moving, bir_perf_mode mode) {
    return (cost_sketch){
        BIR_OP_MATMULT, ENGINE_PE, {.perf_mode = mode}, PSUM(512), {moving, SB(BFLOAT16, 128)}};
}

static cost_sketch compute(bir_opcode opcode, engine unit, cost_shape out, cost_shape in) {
    return (cost_sketch){opcode, unit, .out = out, .ins = {in}};
}

static cost_sketch dma(bir_space to, bir_space from, bir_dtype dtype, int64_t rows, bir_dge dge) {
    return (cost_sketch){BIR_OP_DMA_COPY,
                         ENGINE_DMA,
                         {.dge = dge},
                         {to, dtype, rows, 512, 0},
                         {{from, dtype, rows, 512, 0}}};
}

static void prices_matmuls_by_their_moving_operand(void **state) {
    (void)state;
    assert_prices(matmul(SB(BFLOAT16, 512), BIR_PERF_NONE), 325, 380, 380);
    assert_prices(matmul(SB(BFLOAT16, 129), BIR_PERF_NONE), 188, 220, 220);
    assert_prices(matmul(SB(FLOAT32, 512), BIR_PERF_NONE), 874, 1020, 1020);
    assert_prices(matmul(SB(FLOAT32R, 512), BIR_PERF_NONE), 325, 380, 380);
    assert_prices(matmul(SB(FLOAT8_E4, 1024), BIR_PERF_DOUBLE_ROW), 325, 380, 380);
}

static void prices_a_memset_at_the_vector_clock(void **state) {
    (void)state;
    assert_prices(compute(BIR_OP_MEMSET, ENGINE_DVE, SB(FLOAT32, 512), (cost_shape){0}), 501, 585,
                  468);
    assert_prices(compute(BIR_OP_MEMSET, ENGINE_POOL, SB(FLOAT32, 512), (cost_shape){0}), 501, 585,
                  468);
}

static void starts_an_activation_by_its_memory(void **state) {
    (void)state;
    cost_sketch sketch =
        compute(BIR_OP_ACTIVATION, ENGINE_ACTIVATION, SB(FLOAT32, 512), SB(FLOAT32, 512));
    assert_prices(sketch, 523, 611, 611);
    sketch.ins[0] = PSUM(512);
    assert_prices(sketch, 487, 569, 569);
    sketch.ins[0] = (cost_shape){0};
    assert_prices(sketch, 436, 509, 509);
}

static void prices_dmas_by_form_and_descriptors(void **state) {
    (void)state;
    assert_prices(dma(BIR_SBUF, BIR_DRAM, BIR_BFLOAT16, 128, BIR_DGE_NONE), 1781, 1656, 1548);
    assert_prices(dma(BIR_SBUF, BIR_DRAM, BIR_BFLOAT16, 128, BIR_DGE_SOFTWARE), 2281, 2239, 2131);
    assert_prices(dma(BIR_SBUF, BIR_DRAM, BIR_BFLOAT16, 128, BIR_DGE_HARDWARE), UINT32_MAX, 2072,
                  1964);
    assert_prices(dma(BIR_DRAM, BIR_SBUF, BIR_FLOAT32, 100, BIR_DGE_UNASSIGNED), 2143, 1923, 1734);
    assert_prices(dma(BIR_SBUF, BIR_DRAM, BIR_INT8, 100, BIR_DGE_NONE), 1488, 1439, 1396);
    assert_prices(dma(BIR_DRAM, BIR_DRAM, BIR_FLOAT32, 100, BIR_DGE_NONE), 2052, 1856, 1687);

    cost_sketch store = dma(BIR_DRAM, BIR_SBUF, BIR_BFLOAT16, 128, BIR_DGE_NONE);
    store.out.dtype = BIR_FLOAT32; /* the end on chip counts */
    assert_prices(store, 1781, 1656, 1548);
}

static void knows_the_size_of_every_dtype(void **state) {
    (void)state;
    static const uint32_t sizes[] = {1, 1, 2, 1, 1, 1, 1, 1, 4, 4, 2, 2, 2, 2, 4, 4, 4, 4, 8, 8};
    for (bir_dtype dtype = 0; dtype < BIR_DTYPE_COUNT; dtype++)
        assert_int_equal(
            price("trn2", dma(BIR_SBUF, BIR_DRAM, dtype, 128, BIR_DGE_NONE)).latency_ns,
            1300 + 8 * 512 * sizes[dtype] / 23);
}

/* On trn2, 96 elements take the vector engine 100 ns, after 52 to start. */
static void guesses_a_rate_for_other_compute(void **state) {
    (void)state;
    const struct {
        cost_sketch sketch;
        uint32_t ns;
    } cases[] = {
        {compute(BIR_OP_TENSOR_TENSOR, ENGINE_DVE, SB(FLOAT32, 96), SB(BFLOAT16, 96)), 252},
        {compute(BIR_OP_TENSOR_TENSOR, ENGINE_DVE, SB(BFLOAT16, 96), SB(BFLOAT16, 96)), 152},
        {compute(BIR_OP_TENSOR_TENSOR, ENGINE_DVE, SB(FLOAT32, 96), PSUM(96)), 152},
        {compute(BIR_OP_TENSOR_TENSOR, ENGINE_UNASSIGNED, SB(FLOAT32, 96), PSUM(96)), 152},
        {compute(BIR_OP_COPY_PREDICATED, ENGINE_DVE, SB(BFLOAT16, 96), SB(BFLOAT16, 96)), 252},
        {compute(BIR_OP_COPY_PREDICATED, ENGINE_DVE, SB(BFLOAT16, 96), PSUM(96)), 152},
        {compute(BIR_OP_SELECT, ENGINE_DVE, SB(FLOAT32, 96), SB(FLOAT32, 96)), 352},
        {compute(BIR_OP_RECIPROCAL, ENGINE_DVE, SB(FLOAT32, 96), SB(FLOAT32, 96)), 852},
        {compute(BIR_OP_TENSOR_SCALAR_PTR, ENGINE_DVE, SB(FLOAT32, 96), SB(FLOAT32, 96)), 152},
        {{BIR_OP_TENSOR_SCALAR_PTR,
          ENGINE_DVE,
          {.is_tensor_tensor_scan = true},
          SB(FLOAT32, 96),
          {{0}}},
         252},
        {{BIR_OP_TENSOR_SCALAR_PTR,
          ENGINE_DVE,
          {.is_scalar_tensor_tensor = true},
          SB(FLOAT32, 96),
          {{0}}},
         252},
        {{BIR_OP_TENSOR_REDUCE,
          ENGINE_DVE,
          {.op0 = BIR_ALU_MAX},
          SB(BFLOAT16, 1),
          {SB(BFLOAT16, 96)}},
         102},
        {{BIR_OP_TENSOR_REDUCE,
          ENGINE_DVE,
          {.op0 = BIR_ALU_MIN},
          SB(BFLOAT16, 1),
          {SB(BFLOAT16, 96)}},
         152},
        {{BIR_OP_TENSOR_REDUCE,
          ENGINE_DVE,
          {.op0 = BIR_ALU_ADD},
          SB(FLOAT32, 1),
          {SB(BFLOAT16, 96)}},
         152},
        {compute(BIR_OP_IOTA, ENGINE_POOL, SB(INT32, 96), (cost_shape){0}), 125 + 80},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(price("trn2", cases[i].sketch).latency_ns, cases[i].ns);
        assert_true(price("trn2", cases[i].sketch).traits & COST_GUESSED);
    }
}

static void marks_work_that_has_no_price(void **state) {
    (void)state;
    cost_record kernel =
        price("trn2", compute(BIR_OP_NKI_KERNEL, ENGINE_SP, SB(INT8, 9), SB(INT8, 9)));
    cost_record barrier =
        price("trn2", compute(BIR_OP_CORE_BARRIER, ENGINE_POOL, SB(INT8, 9), SB(INT8, 9)));
    assert_int_equal(kernel.latency_ns + barrier.latency_ns, 0);
    assert_int_equal(kernel.traits, COST_UNPRICED);
    assert_int_equal(barrier.traits, 0);
}

/* Memsets of growing tiles. Those at `bad` and twice that are too large to time. */
static bir_program *make_memsets(uint32_t count, uint32_t bad) {
    bir_program *program = bir_program_new(target_default());
    bir_begin_function(program, "f", 0);
    for (uint32_t i = 0; i < count; i++) {
        int64_t elements = i == bad || i == 2 * (uint64_t)bad ? INT64_C(1) << 40 : 1 + i % 1000;
        uint32_t tile = bir_add_tile(program, "t", BIR_SBUF, BIR_FLOAT32, 128, elements);
        bir_operand operands[] = {bir_whole(program, tile)};
        bir_add_instr(program,
                      (bir_instr){.opcode = BIR_OP_MEMSET, .engine = ENGINE_DVE, .out_count = 1},
                      operands);
    }
    bir_end_block(program);
    trn_error error;
    assert_ok(bir_built(program, &error));
    return program;
}

static void prebakes_alike_on_any_number_of_threads(void **state) {
    (void)state;
    enum { COUNT = 200000 };
    trn_error error;
    cost_oracle *oracle = open_model("vendor", "trn2");
    bir_program *good = make_memsets(COUNT, BIR_NONE), *bad = make_memsets(COUNT, 90000);
    for (unsigned threads = 0; threads <= 4; threads++) {
        cost_record *records = calloc(COUNT, sizeof *records);
        assert_ok(cost_prebake(oracle, good, threads, records, &error));
        for (uint32_t i = 0; i < COUNT; i++)
            assert_int_equal(records[i].latency_ns, (51 + i % 1000) * 100 / 96);
        assert_fails(cost_prebake(oracle, bad, threads, records, &error),
                     "Memset I-90000: its operands");
        free(records);
    }
    bir_program_free(good);
    bir_program_free(bad);
    cost_oracle_close(oracle);
}

static void estimates_what_the_instruction_costs(void **state) {
    (void)state;
    trn_error error;
    bir_program *program = make_memsets(600, BIR_NONE);
    static const char *const models[] = {"vendor", "silicon"};
    for (size_t model = 0; model < COUNT_OF(models); model++) {
        cost_oracle *oracle = open_model(models[model], "trn2");
        for (uint32_t i = 0; i < program->instrs.count; i++) {
            cost_sketch sketch =
                compute(BIR_OP_MEMSET, ENGINE_DVE, SB(FLOAT32, i + 1), (cost_shape){0});
            cost_record record;
            assert_ok(cost_of(oracle, program, i, &record, &error));
            assert_int_equal(cost_estimate(oracle, &sketch).latency_ns, record.latency_ns);
        }
        cost_oracle_close(oracle);
    }
    bir_program_free(program);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prices_matmuls_by_their_moving_operand),
        cmocka_unit_test(prices_a_memset_at_the_vector_clock),
        cmocka_unit_test(starts_an_activation_by_its_memory),
        cmocka_unit_test(prices_dmas_by_form_and_descriptors),
        cmocka_unit_test(knows_the_size_of_every_dtype),
        cmocka_unit_test(guesses_a_rate_for_other_compute),
        cmocka_unit_test(marks_work_that_has_no_price),
        cmocka_unit_test(prebakes_alike_on_any_number_of_threads),
        cmocka_unit_test(estimates_what_the_instruction_costs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
