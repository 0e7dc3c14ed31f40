/* Builds and compiles the programs of workbench.h. */
#include "support/workbench.h"

#include "driver/passes.h"
#include "loop/unroll.h"
#include "sim/simulate.h"
#include "support/check.h"

int workbench_open(void **state) {
    static const int64_t shape[] = {TARGET_PARTITIONS, WORKBENCH_COLUMNS};
    trn_error error;
    workbench *bench = calloc(1, sizeof *bench);
    if (!(*state = bench))
        return -1;
    bench->program = bir_program_new(target_find("trn2"));
    assert_ok(bench->oracle = cost_oracle_open(NULL, bench->program->target, &error));
    bir_begin_function(bench->program, "sg0000", 0);
    bench->input = bir_add_dram(bench->program, "input", BIR_FLOAT32, shape, 2);
    bench->output = bir_add_dram(bench->program, "output", BIR_FLOAT32, shape, 2);
    bench->program->tensors.items[bench->input].input = 1;
    bench->program->tensors.items[bench->output].output = 1;
    return 0;
}

int workbench_close(void **state) {
    workbench *bench = *state;
    bir_program_free(bench->program);
    cost_oracle_close(bench->oracle);
    free(bench);
    return 0;
}

static uint32_t source_line(workbench *bench, uint32_t line) {
    bir_source source = {.file = bir_add_string(bench->program, "kernel.py"), .line = line};
    return bir_add_source(bench->program, source);
}

uint32_t workbench_tile(workbench *bench, const char *name, bir_space space, int64_t elements) {
    bir_program *program = bench->program;
    uint32_t tile = bir_add_tile(program, name, space, BIR_FLOAT32, TARGET_PARTITIONS, elements);
    program->tensors.items[tile].source = source_line(bench, 7);
    bir_declare(program, tile, 0);
    return tile;
}

static int64_t pitch_of(const workbench *bench, uint32_t id) {
    const bir_tensor *tensor = &bench->program->tensors.items[id];
    return tensor->space == BIR_DRAM ? WORKBENCH_COLUMNS
                                     : (int64_t)(tensor->partition_bytes / sizeof(float));
}

bir_operand workbench_part(workbench *bench, uint32_t tensor, int64_t row, int64_t rows,
                           bir_expr column, int64_t columns) {
    bir_dim dims[] = {{.step = pitch_of(bench, tensor), .count = rows},
                      {.step = 1, .count = columns}};
    uint32_t pattern =
        bir_add_pattern(bench->program, dims, 2, &(bir_pattern){.offset_expr = column});
    return bir_access(bench->program, tensor, row * dims[0].step, pattern);
}

uint32_t workbench_add(workbench *bench, bir_opcode opcode, bir_attrs attrs, bir_operand out,
                       bir_operand in) {
    bir_instr instr = {.opcode = opcode,
                       .out_count = 1,
                       .in_count = 1,
                       .attrs = bir_add_attrs(bench->program, &attrs)};
    return bir_add_instr(bench->program, instr, (bir_operand[]){out, in});
}

static bir_operand window(workbench *bench, uint32_t dram, uint32_t tile, bir_expr column) {
    return workbench_part(bench, dram, 0, bench->program->tensors.items[tile].partitions, column,
                          pitch_of(bench, tile));
}

uint32_t workbench_load(workbench *bench, uint32_t tile, bir_expr column) {
    return workbench_add(bench, BIR_OP_LOAD, (bir_attrs){0}, bir_whole(bench->program, tile),
                         window(bench, bench->input, tile, column));
}

uint32_t workbench_store(workbench *bench, uint32_t tile, bir_expr column) {
    return workbench_add(bench, BIR_OP_SAVE, (bir_attrs){0},
                         window(bench, bench->output, tile, column),
                         bir_whole(bench->program, tile));
}

uint32_t workbench_matmul(workbench *bench, bir_operand out, uint32_t data, uint8_t accumulation) {
    bir_program *program = bench->program;
    int64_t columns = bir_pattern_of(program, &out)->elements;
    bir_operand operands[] = {out, workbench_part(bench, data, 0, TARGET_PE_ROWS, 0, columns),
                              workbench_part(bench, data, 0, TARGET_PE_ROWS, 0, TARGET_PE_COLUMNS)};
    bir_instr matmul = {.opcode = BIR_OP_MATMULT,
                        .out_count = 1,
                        .in_count = 2,
                        .attrs =
                            bir_add_attrs(program, &(bir_attrs){.accumulation = accumulation})};
    return bir_add_instr(program, matmul, operands);
}

bir_expr workbench_loop(workbench *bench, int64_t trips, int64_t stride) {
    bir_program *program = bench->program;
    bir_expr index =
        bir_begin_loop(program, "i", 0, bir_expr_const(program, trips), 1, source_line(bench, 5));
    return bir_expr_with(program, BIR_EXPR_MUL, index, stride);
}

bool workbench_unroll(bir_program **program, const backend_context *context, trn_error *error) {
    (void)context;
    return loop_unroll(program, error);
}

bool workbench_compile(bir_program **program, const backend_context *context, trn_error *error) {
    compilation job = {.settings = &(compile_settings){0},
                       .kind = INPUT_KERNEL,
                       .chip = (*program)->target,
                       .oracle = (cost_oracle *)context->oracle,
                       .bir = *program};
    bool ok = passes_run(&job, 1, error);
    trn_tuner_free(job.tuner);
    check_problems_free(&job.problems);
    check_coverage_free(&job.coverage);
    *program = job.bir;
    return ok;
}

bool workbench_run(workbench *bench, backend_pass *pass, trn_error *error) {
    while (!bench->program->failure && bench->program->open_block != BIR_NONE)
        bir_end_block(bench->program);
    return bir_built(bench->program, error) &&
           pass(&bench->program, &(backend_context){.oracle = bench->oracle}, error);
}

uint64_t workbench_time(workbench *bench) {
    trn_error error;
    uint64_t latency_ns;
    assert_ok(workbench_run(bench, workbench_compile, &error));
    assert_ok(sim_latency(bench->program, bench->oracle, NULL, &latency_ns, &error));
    return latency_ns - bench->oracle->rules.launch_ns;
}

size_t workbench_count(const workbench *bench, bir_opcode opcode) {
    size_t count = 0;
    VEC_FOREACH (instr, &bench->program->instrs)
        count += instr->opcode == opcode;
    return count;
}
