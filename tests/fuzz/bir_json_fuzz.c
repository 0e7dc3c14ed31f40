/* Whatever the BIR reader accepts must be safe to print, verify, time, explain and run, and must
 * read back once written. tests/programs holds seeds. */
#include "base/path.h"
#include "bir/expr.h"
#include "bir/interpret.h"
#include "bir/json.h"
#include "bir/print.h"
#include "bir/verify.h"
#include "sim/result.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SMALL_BYTES = 1 << 16, SMALL_TRIPS = 10, ROUND_TRIP_EVERY = 8 };

static bool is_small(const bir_program *program) {
    VEC_FOREACH (tensor, &program->tensors) {
        if (tensor->partition_bytes * tensor->partitions > SMALL_BYTES)
            return false;
    }
    VEC_FOREACH (operand, &program->operands) {
        const bir_pattern *pattern = bir_pattern_of(program, operand);
        if (pattern->partitions * pattern->elements > SMALL_BYTES)
            return false;
    }
    return true;
}

static void run(bir_program *program) {
    trn_error error;
    bir_results results;
    VEC_FOREACH (tensor, &program->tensors)
        tensor->input = 0;
    bir_verify(program, &error);
    bir_sample first_element = {&(bir_element_range){.count = 1}, 1, 1};
    bir_run how = {.sample = program->instrs.count % 2 ? &first_element : NULL, .threads = 1};
    if (bir_interpret(program, &how, &results, &error))
        bir_results_free(&results);
}

/* Loops and calls may rightly run for 50 M steps, which would starve the fuzzer. */
static bool runs_long(const bir_program *program) {
    VEC_FOREACH (block, &program->blocks) {
        const bir_expr_node *lower = bir_expr_at(program, block->lower);
        const bir_expr_node *upper = bir_expr_at(program, block->upper);
        if (lower->op != BIR_EXPR_CONST || upper->op > BIR_EXPR_RUNTIME ||
            llabs(lower->value) > SMALL_TRIPS || llabs(upper->value) > SMALL_TRIPS)
            return true;
    }
    return program->blocks.count > SMALL_TRIPS;
}

static void explain(const bir_program *program, const cost_oracle *oracle) {
    trn_error error;
    simulation sim;
    sim_explanation why = {0};
    if (sim_run(&sim, program, oracle, NULL, SIM_EXPLAINABLE, &error) &&
        sim_explain(&sim, &why, &error)) {
        json_decref(sim_result_json(&sim, &why, "input", "bir"));
        uint64_t total_ns = 0, alone_ns;
        for (int cause = 0; cause < SIM_CAUSE_COUNT; cause++)
            total_ns += why.causes_ns[cause];
        if (!sim_latency(program, oracle, NULL, &alone_ns, &error) || alone_ns != sim.latency_ns ||
            total_ns != sim.latency_ns)
            abort();
    }
    sim_explanation_free(&why);
    sim_free(&sim);
}

static void write_and_read(const bir_program *program) {
    trn_error error;
    path_buffer path;
    if (!path_format(&path, &error, "%s/trntune-fuzz-%d.json", P_tmpdir, (int)getpid()) ||
        !bir_json_write(program, path.text, &error))
        return;
    bir_program *again = bir_json_read_file(path.text, NULL, &error);
    if (!again || again->instrs.count != program->instrs.count) {
        fprintf(stderr, "it reads back differently: %s\n", again ? "" : error.message);
        abort();
    }
    bir_program_free(again);
    unlink(path.text);
}

static bir_program *read_bytes(const uint8_t *bytes, size_t size) {
    trn_error error;
    path_buffer path;
    int file = memfd_create("input", 0);
    if (file < 0 || write(file, bytes, size) != (ssize_t)size ||
        !path_format(&path, &error, "/proc/self/fd/%d", file))
        abort();
    bir_program *program = bir_json_read_file(path.text, NULL, &error);
    close(file);
    return program;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    bir_program *program = read_bytes(bytes, size);
    if (!program)
        return 0;
    buffer text = {0};
    bir_print_program(&text, program);
    buffer_free(&text);
    if (size % ROUND_TRIP_EVERY == 0)
        write_and_read(program);
    program->target = program->target ? program->target : target_default();
    silicon_model model = silicon_model_of(program->target);
    cost_oracle oracle = size % 2 || runs_long(program) ? cost_vendor_oracle(program->target)
                                                        : cost_oracle_of(&model);
    explain(program, &oracle);
    if (is_small(program))
        run(program);
    bir_program_free(program);
    return 0;
}
