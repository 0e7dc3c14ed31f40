/* A remembered price must be the one that the oracle would give afresh. */
#include "base/numeric.h"
#include "bir/build.h"
#include "cost/oracle.h"
#include "driver/program.h"
#include "support/check.h"
#include "support/random_loops.h"

static void check_both_models(const bir_program *program) {
    trn_error error;
    silicon_model model = silicon_model_of(program->target);
    const cost_oracle oracles[] = {cost_oracle_of(&model), cost_vendor_oracle(program->target)};
    cost_record *records = calloc(program->instrs.count, sizeof *records);
    for (size_t k = 0; k < COUNT_OF(oracles); k++) {
        assert_ok(cost_prebake(&oracles[k], program, 1, records, &error));
        for (uint32_t i = 0; i < program->instrs.count; i++) {
            cost_record fresh;
            assert_ok(cost_of(&oracles[k], program, i, &fresh, &error));
            assert_memory_equal(&records[i], &fresh, offsetof(cost_record, banks_written) + 1);
        }
    }
    free(records);
}

static void agrees_on_scheduled_programs(void **state) {
    (void)state;
    trn_error error;
    for (uint64_t seed = 0; seed < 8; seed++) {
        bir_program *loops = random_loops(target_at(seed % 4), seed, false);
        trn_program *program = program_compile_loops(loops, "test", &(compile_settings){0}, &error);
        assert_ok(program);
        check_both_models(program->bir);
        trn_program_free(program);
    }
}

/* Each instruction is like the one before, but for a memory, a bank, a partition or a value. */
static void tells_near_twins_apart(void **state) {
    (void)state;
    bir_program *program = bir_program_new(target_default());
    bir_begin_function(program, "main", 0);
    for (int i = 0; i < 32; i++) {
        uint32_t tile =
            bir_add_tile(program, "t", i & 2 ? BIR_PSUM : BIR_SBUF, BIR_BFLOAT16, 32, 512);
        bir_tensor *placed = &program->tensors.items[tile];
        placed->allocated = true;
        placed->bank = i / 4;
        placed->base_partition = i / 8 * TARGET_PARTITION_QUADRANT;
        bir_operand whole = bir_whole(program, tile);
        bir_instr instr = {
            .opcode = BIR_OP_MEMSET, .engine = ENGINE_DVE, .out_count = 1, .in_count = 1};
        bir_add_instr(program, instr, (bir_operand[]){whole, bir_immediate(i & 1)});
        instr.opcode = BIR_OP_ACTIVATION;
        instr.engine = ENGINE_ACTIVATION;
        bir_add_instr(program, instr, (bir_operand[]){whole, whole});
    }
    bir_end_block(program);
    check_both_models(program);
    bir_program_free(program);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_on_scheduled_programs),
        cmocka_unit_test(tells_near_twins_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
