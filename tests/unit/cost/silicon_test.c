/* The silicon model against AWS's figures, and its two promises on random programs: none beats its
 * roofline, and no cost falls as an operand grows. */
#include "base/numeric.h"
#include "base/rng.h"
#include "bir/build.h"
#include "cost/work.h"
#include "sim/simulate.h"
#include "support/check.h"

#include <math.h>

enum { PROGRAMS = 300, PROGRAM_LENGTH = 60, GROWTHS = 20000 };

static const bir_dtype dtypes[] = {BIR_FLOAT8_E4, BIR_BFLOAT16, BIR_FLOAT16, BIR_FLOAT32,
                                   BIR_INT32};

#define PICK(random, array) (array)[rng_below(random, COUNT_OF(array))]

static silicon_model documented(const char *chip) {
    silicon_model model = {.chip = target_find(chip)};
    for (int i = 0; i < SILICON_CONSTANT_COUNT; i++)
        model.values[i] = silicon_constants[i].values[model.chip->core];
    return model;
}

/* The shipped constants, or any that a bundle could set. */
static cost_oracle random_oracle(rng *random) {
    silicon_model model = silicon_model_of(target_at(rng_below(random, 4)));
    bool shipped = rng_below(random, 2);
    for (int i = 0; !shipped && i < SILICON_CONSTANT_COUNT; i++) {
        const silicon_constant_info *info = &silicon_constants[i];
        double share = rng_unit(random) * 1.6 - 0.3; /* often at an end */
        silicon_model_clamp(&model, i, info->least + share * (info->most - info->least));
    }
    return cost_oracle_of(&model);
}

static cost_record price(const char *chip, cost_sketch sketch) {
    silicon_model model = documented(chip);
    cost_oracle oracle = cost_oracle_of(&model);
    return cost_estimate(&oracle, &sketch);
}

static cost_shape tile(bir_space space, bir_dtype dtype, int64_t elements) {
    return (cost_shape){space, dtype, TARGET_PARTITIONS, elements, 0};
}

static cost_record matmul(bir_dtype dtype, int64_t columns) {
    return price("inf2", (cost_sketch){
                             BIR_OP_MATMULT, ENGINE_PE, .out = tile(BIR_PSUM, BIR_FLOAT32, columns),
                             .ins = {tile(BIR_SBUF, dtype, columns), tile(BIR_SBUF, dtype, 128)}});
}

static void a_matmul_issues_long_before_its_result(void **state) {
    (void)state;
    assert_in_range(matmul(BIR_FLOAT16, 512).latency_ns, 325, 335); /* traced: 330 */
    assert_in_range(matmul(BIR_FLOAT16, 512).issue_ns, 183, 195);
    assert_in_range(matmul(BIR_FLOAT32, 512).issue_ns, 4 * 183, 4 * 195);
    assert_int_equal(matmul(BIR_FLOAT16, 1).issue_ns, matmul(BIR_FLOAT16, 64).issue_ns);
}

/* Cycles an element, from two sizes. */
static double vector_rate(const char *chip, bir_opcode opcode, bir_space space, bir_dtype dtype) {
    double ns[2];
    for (int i = 0; i < 2; i++) {
        int64_t elements = 10000 << i;
        cost_sketch sketch = {opcode, ENGINE_DVE, .out = tile(BIR_SBUF, dtype, elements),
                              .ins = {tile(space, dtype, elements)}};
        sketch.attrs.op0 = BIR_ALU_ADD;
        if (opcode == BIR_OP_TENSOR_TENSOR)
            sketch.ins[1] = sketch.out;
        ns[i] = price(chip, sketch).issue_ns;
    }
    return (ns[1] - ns[0]) * target_find(chip)->clock_mhz[ENGINE_DVE] / 1e7;
}

static void the_vector_engine_has_fast_modes(void **state) {
    (void)state;
    assert_float_equal(vector_rate("trn1", BIR_OP_TENSOR_TENSOR, BIR_SBUF, BIR_FLOAT32), 2, 0.01);
    assert_float_equal(vector_rate("trn1", BIR_OP_TENSOR_TENSOR, BIR_PSUM, BIR_FLOAT32), 1, 0.01);
    assert_float_equal(vector_rate("trn1", BIR_OP_TENSOR_TENSOR, BIR_SBUF, BIR_BFLOAT16), 1, 0.01);
    assert_float_equal(vector_rate("trn1", BIR_OP_TENSOR_COPY, BIR_SBUF, BIR_BFLOAT16), 1, 0.01);
    assert_float_equal(vector_rate("trn2", BIR_OP_TENSOR_COPY, BIR_SBUF, BIR_BFLOAT16), .25, 0.01);
    assert_float_equal(vector_rate("trn2", BIR_OP_TENSOR_COPY, BIR_PSUM, BIR_BFLOAT16), .5, 0.01);
}

/* Published times of instructions on 512 f32 from PSUM. An interval of 0 was not published. */
static void the_shipped_model_keeps_to_the_microbenchmarks(void **state) {
    (void)state;
    static const struct {
        const char *chip;
        bir_opcode opcode;
        engine unit;
        double duration_ns, interval_ns;
    } timed[] = {
        {"trn2", BIR_OP_TENSOR_COPY, ENGINE_DVE, 690, 0},
        {"trn2", BIR_OP_TENSOR_COPY, ENGINE_ACTIVATION, 585, 0},
        {"trn2", BIR_OP_ACTIVATION, ENGINE_ACTIVATION, 686, 0},
        {"trn3", BIR_OP_TENSOR_COPY, ENGINE_DVE, 532, 439},
        {"trn3", BIR_OP_TENSOR_COPY, ENGINE_ACTIVATION, 542, 433},
    };
    for (size_t i = 0; i < COUNT_OF(timed); i++) {
        silicon_model model = silicon_model_of(target_find(timed[i].chip));
        cost_oracle oracle = cost_oracle_of(&model);
        cost_sketch sketch = {timed[i].opcode, timed[i].unit,
                              .out = tile(BIR_SBUF, BIR_FLOAT32, 512),
                              .ins = {tile(BIR_PSUM, BIR_FLOAT32, 512)}};
        cost_record cost = cost_estimate(&oracle, &sketch);
        assert_float_equal(cost.latency_ns / timed[i].duration_ns, 1, 0.04);
        if (timed[i].interval_ns > 0)
            assert_float_equal(cost.issue_ns / timed[i].interval_ns, 1, 0.04);
    }
}

static cost_record load(int64_t partitions, int64_t elements, int64_t run) {
    cost_shape out = {BIR_SBUF, BIR_BFLOAT16, partitions, elements, 0};
    cost_shape in = {BIR_DRAM, BIR_BFLOAT16, partitions, elements, run};
    return price("trn2", (cost_sketch){BIR_OP_LOAD, ENGINE_DMA, .out = out, .ins = {in}});
}

static void a_dma_depends_on_partitions_and_runs(void **state) {
    (void)state;
    assert_int_equal(load(4, 4096, 0).dma_engines, 1);
    assert_in_range(load(4, 4096, 0).issue_ns, 1250, 1416); /* AWS's profile has the last */
    assert_int_equal(load(128, 4096, 0).dma_engines, UINT16_MAX);
    assert_int_equal(load(32, 4096, 0).dma_engines, 0xFF);
    assert_int_equal(load(64, 4096, 0).dma_engines, 0xFF);
    assert_int_equal(load(32, 4096, 0).issue_ns, load(4, 4096, 0).issue_ns);
    assert_int_equal(load(128, 4096, 0).issue_ns, load(64, 4096, 0).issue_ns);
    assert_true(load(128, 4096, 32).issue_ns > 4 * load(128, 4096, 0).issue_ns);
    assert_int_equal(load(128, 4096, 0).descriptor_ns, 600);
    assert_int_equal(load(1, 1, 0).descriptor_ns, 486);
}

static uint64_t activations_ns(const bir_func *funcs, size_t count) {
    silicon_model model = documented("trn1");
    bir_program *program = bir_program_new(model.chip);
    bir_begin_function(program, "f", 0);
    uint32_t data = bir_add_tile(program, "x", BIR_SBUF, BIR_FLOAT32, 128, 512);
    for (size_t i = 0; i < count; i++) {
        bir_operand operands[] = {bir_whole(program, data), bir_whole(program, data)};
        uint32_t attrs = bir_add_attrs(program, &(bir_attrs){.func = funcs[i]});
        bir_add_instr(program,
                      (bir_instr){BIR_OP_ACTIVATION, ENGINE_ACTIVATION, 1, 1, .attrs = attrs},
                      operands);
    }
    bir_end_block(program);
    cost_oracle oracle = cost_oracle_of(&model);
    trn_error error;
    uint64_t ns;
    assert_ok(sim_latency(program, &oracle, NULL, &ns, &error));
    bir_program_free(program);
    return ns;
}

static void changing_function_loads_a_table(void **state) {
    (void)state;
    uint64_t same = activations_ns((bir_func[]){BIR_FUNC_EXP, BIR_FUNC_COPY, BIR_FUNC_EXP}, 3);
    uint64_t mixed = activations_ns((bir_func[]){BIR_FUNC_EXP, BIR_FUNC_SQRT, BIR_FUNC_EXP}, 3);
    assert_int_equal(mixed - same, 2 * 368);
}

static int64_t random_size(rng *random, int64_t most) {
    return rng_below(random, 2) ? most : 1 + (int64_t)rng_below(random, most);
}

static bir_operand random_tile(bir_program *program, rng *random, bir_space space, bir_dtype dtype,
                               int64_t partitions, int64_t elements) {
    uint32_t tensor = space == BIR_DRAM
                          ? bir_add_dram(program, "d", dtype, (int64_t[]){partitions, elements}, 2)
                          : bir_add_tile(program, "t", space, dtype, partitions, elements);
    if (space == BIR_SBUF && partitions <= 32)
        program->tensors.items[tensor].base_partition = 32 * rng_below(random, 4);
    return bir_whole(program, tensor);
}

static void add_random_matmul(bir_program *program, rng *random) {
    bir_dtype dtype = PICK(random, dtypes);
    int64_t k = random_size(random, 128), m = random_size(random, 128),
            n = random_size(random, 512);
    bir_attrs attrs = {.is_stationary_onezero = rng_below(random, 2)};
    int64_t rows = dtype == BIR_FLOAT8_E4 && program->target->double_row ? 2 : 1;
    attrs.perf_mode = rows == 2 ? BIR_PERF_DOUBLE_ROW : BIR_PERF_NONE;
    bir_operand operands[] = {random_tile(program, random, BIR_PSUM, BIR_FLOAT32, m, n),
                              random_tile(program, random, BIR_SBUF, dtype, k, rows * n),
                              random_tile(program, random, BIR_SBUF, dtype, k, rows * m)};
    bir_add_instr(
        program,
        (bir_instr){BIR_OP_MATMULT, ENGINE_PE, 1, 2, .attrs = bir_add_attrs(program, &attrs)},
        operands);
}

static void add_random_dma(bir_program *program, rng *random) {
    int64_t partitions = random_size(random, 128), elements = random_size(random, 1 << 16);
    int direction = (int)rng_below(random, 3);
    bir_operand operands[] = {random_tile(program, random, direction == 0 ? BIR_SBUF : BIR_DRAM,
                                          PICK(random, dtypes), partitions, elements),
                              random_tile(program, random, direction == 1 ? BIR_SBUF : BIR_DRAM,
                                          PICK(random, dtypes), partitions, elements)};
    uint32_t attrs = bir_add_attrs(program, &(bir_attrs){.dge = rng_below(random, 3)});
    bir_add_instr(program, (bir_instr){BIR_OP_DMA_COPY, ENGINE_DMA, 1, 1, .attrs = attrs},
                  operands);
}

/* With no edges, and without the launch, nothing but the engines' own rates holds a program back.
 */
static void no_program_beats_its_roofline(void **state) {
    (void)state;
    rng random = {1};
    double closest = INFINITY;
    for (int n = 0; n < PROGRAMS; n++) {
        cost_oracle oracle = random_oracle(&random);
        bir_program *program = bir_program_new(oracle.target);
        bir_begin_function(program, "f", 0);
        double matmul_ns = 0, dma_ns = 0;
        for (int i = 0; i < PROGRAM_LENGTH; i++) {
            (n % 2 ? add_random_dma : add_random_matmul)(program, &random);
            const bir_instr *instr = &VEC_LAST(&program->instrs);
            matmul_ns += cost_flops(program, instr) / cost_matmul_speedup(program, instr) /
                         target_flops_per_ns(oracle.target);
            dma_ns += (double)cost_hbm_bytes(program, instr) / cost_peak_dma_bytes_per_ns(&oracle);
        }
        bir_end_block(program);
        trn_error error;
        uint64_t ns;
        assert_ok(bir_built(program, &error) && sim_latency(program, &oracle, NULL, &ns, &error));
        closest = fmin(closest, (double)(ns - oracle.rules.launch_ns) / fmax(matmul_ns, dma_ns));
        bir_program_free(program);
    }
    assert_true(closest >= 1);
    assert_true(closest < 1.2); /* so the bound was really tried */
}

static cost_sketch random_sketch(rng *random) {
    static const engine engines[] = {ENGINE_DVE, ENGINE_ACTIVATION, ENGINE_POOL};
    cost_sketch sketch = {rng_below(random, BIR_OPCODE_COUNT), PICK(random, engines),
                          .attrs = {.op0 = rng_below(random, BIR_ALU_COUNT),
                                    .axis = rng_below(random, BIR_AXIS_COUNT),
                                    .dge = rng_below(random, BIR_DGE_HARDWARE),
                                    .dma_mode = rng_below(random, BIR_DMA_COUNT),
                                    .collective = rng_below(random, BIR_CC_COUNT),
                                    .is_local = rng_below(random, 2),
                                    .is_transpose = rng_below(random, 2),
                                    .is_stationary_onezero = rng_below(random, 2),
                                    .is_tensor_tensor_scan = rng_below(random, 4) == 0,
                                    .is_scalar_tensor_tensor = rng_below(random, 4) == 0}};
    int64_t partitions = random_size(random, 127);
    int64_t elements = random_size(random, 1 << rng_below(random, 13));
    int64_t run = rng_below(random, 2) ? 0 : 1 << rng_below(random, 6);
    cost_shape *shapes[] = {&sketch.out, &sketch.ins[0], &sketch.ins[1]};
    for (size_t i = 0, count = 2 + rng_below(random, 2); i < count; i++)
        *shapes[i] = (cost_shape){rng_below(random, BIR_REGISTER), PICK(random, dtypes), partitions,
                                  elements, run};
    return sketch;
}

static void no_cost_falls_as_an_operand_grows(void **state) {
    (void)state;
    rng random = {2};
    for (int n = 0; n < GROWTHS; n++) {
        cost_oracle oracle = random_oracle(&random);
        cost_sketch small = random_sketch(&random), large = small;
        bool taller = rng_below(&random, 2);
        int64_t growth = random_size(&random, taller ? 128 - small.out.partitions : 1 + n % 100);
        cost_shape *shapes[] = {&large.out, &large.ins[0], &large.ins[1]};
        for (size_t i = 0; i < COUNT_OF(shapes) && shapes[i]->partitions; i++)
            *(taller ? &shapes[i]->partitions : &shapes[i]->elements) += growth;
        cost_record before = cost_estimate(&oracle, &small), after = cost_estimate(&oracle, &large);
        if (after.issue_ns < before.issue_ns || after.latency_ns < before.latency_ns)
            fail_msg("%s [%d, %d] in runs of %d takes %u ns, but [%d, %d] takes %u ns",
                     bir_opcodes[small.opcode].name, (int)small.out.partitions,
                     (int)small.out.elements, (int)small.out.run, before.latency_ns,
                     (int)large.out.partitions, (int)large.out.elements, after.latency_ns);
    }
}

static void shipped_constants_lie_in_their_ranges(void **state) {
    (void)state;
    for (size_t chip = 0; target_at(chip); chip++) {
        silicon_model model = silicon_model_of(target_at(chip));
        trn_error error;
        for (int i = 0; i < SILICON_CONSTANT_COUNT; i++)
            assert_ok(
                silicon_model_set(&model, silicon_constants[i].name, model.values[i], &error));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_matmul_issues_long_before_its_result),
        cmocka_unit_test(the_vector_engine_has_fast_modes),
        cmocka_unit_test(the_shipped_model_keeps_to_the_microbenchmarks),
        cmocka_unit_test(a_dma_depends_on_partitions_and_runs),
        cmocka_unit_test(changing_function_loads_a_table),
        cmocka_unit_test(no_program_beats_its_roofline),
        cmocka_unit_test(no_cost_falls_as_an_operand_grows),
        cmocka_unit_test(shipped_constants_lie_in_their_ranges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
