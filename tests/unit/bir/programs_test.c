/* Properties of whole compiled programs: they survive JSON, a sampled run agrees with a full one,
 * and no removed edge that changes a value gets past the verifier. */
#include "backend/backend.h"
#include "base/rng.h"
#include "bir/interpret.h"
#include "bir/json.h"
#include "bir/print.h"
#include "bir/verify.h"
#include "cost/oracle.h"
#include "support/check.h"
#include "support/random_loops.h"
#include "support/workbench.h"

enum { SEEDS = 8 };

static bir_program *compile(uint64_t seed) {
    trn_error error;
    cost_oracle oracle = cost_vendor_oracle(target_default());
    bir_program *program = random_loops(oracle.target, seed, false);
    assert_ok(workbench_compile(&program, &(backend_context){.oracle = &oracle}, &error));
    return program;
}

static bir_results run(const bir_program *program, uint64_t seed, size_t stores) {
    static const int64_t shape[] = {RANDOM_LOOPS_ROWS, RANDOM_LOOPS_COLUMNS};
    trn_error error;
    npy_array values;
    bir_results results;
    assert_ok(npy_new(&values, 'f', sizeof(float), shape, 2, &error));
    for (size_t i = 0; i < values.count; i++)
        ((float *)values.data)[i] = (float)(hash_mix(i, 0) % 256) / 512;
    bir_sample sample = {0};
    assert_ok(bir_sample_choose(program, &(bir_sample_request){.seed = seed, .stores = stores},
                                &sample, &error));
    bir_run how = {
        .inputs = &values, .input_count = 1, .seed = seed, .sample = stores ? &sample : NULL};
    assert_ok(bir_interpret(program, &how, &results, &error));
    VEC_FREE(&sample);
    npy_free(&values);
    return results;
}

/* Frees `actual`. Adds the elements that it compared to `*compared`. */
static bool agrees(const bir_results *expected, bir_results actual, size_t *compared) {
    bool same = expected->count == actual.count;
    for (size_t i = 0; same && i < actual.count; i++) {
        const uint32_t *want = expected->items[i].array.data, *got = actual.items[i].array.data;
        for (size_t at = 0; at < actual.items[i].array.count; at++) {
            bool counts = !actual.items[i].computed || actual.items[i].computed[at];
            same &= !counts || want[at] == got[at];
            *compared += counts;
        }
    }
    bir_results_free(&actual);
    return same;
}

static bir_program *write_and_read(const bir_program *program, const char *name) {
    trn_error error;
    assert_ok(bir_json_write(program, scratch_path(name), &error));
    bir_program *again = bir_json_read_file(scratch_path(name), NULL, &error);
    assert_ok(again);
    buffer before = {0}, after = {0};
    bir_print_program(&before, program);
    bir_print_program(&after, again);
    assert_string_equal(buffer_text(&before), buffer_text(&after));
    buffer_free(&before);
    buffer_free(&after);
    return again;
}

static void compiled_programs_survive_json(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        trn_error error;
        bir_program *program = compile(seed);
        bir_program *again = write_and_read(program, seed % 2 ? "bir.json" : "bir.json.gz");
        bir_results expected = run(program, 0, 0);
        assert_ok(bir_verify(again, &error));
        assert_true(agrees(&expected, run(again, 1, 0), &(size_t){0}));
        bir_results_free(&expected);
        bir_program_free(program);
        bir_program_free(again);
    }
}

static void a_foreign_program_survives_json(void **state) {
    (void)state;
    trn_error error;
    bir_program *program = bir_json_read_file("tests/programs/every_feature.json", NULL, &error);
    assert_ok(program);
    buffer text = {0};
    bir_print_program(&text, program);
    static const char *const parts[] = {
        "PSUM sums.4 f32[64, 64] bank 2",
        "2.5, -1 op0=mult op1=add after load_x (Flow)",
        "in range(0, ((i.1 * 2) + 1), 1)",
        "accumulation_flag=3 after gram (Output)  # model.py:12",
        "[64:128, 1:64] after scale (Flow)\n  sum_ranks",
        "op=add kind=AllReduce stream_id=1 list=0,1,-1,2,3,-1",
        ", 0, 0.5 func=Exp after scale (Flow)",
    };
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        assert_contains(buffer_text(&text), parts[i]);
    bir_program_free(write_and_read(program, "foreign.json"));
    bir_program_free(program);
    buffer_free(&text);
}

static void a_sample_has_the_values_of_a_full_run(void **state) {
    (void)state;
    size_t sampled = 0, all = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        bir_program *program = compile(seed);
        bir_results expected = run(program, 0, 0);
        assert_true(agrees(&expected, run(program, seed, 2), &sampled));
        assert_true(agrees(&expected, run(program, seed, 1 << 20), &all));
        bir_results_free(&expected);
        bir_program_free(program);
    }
    assert_in_range(sampled, 1, all / 2);
}

static void what_verifies_without_an_edge_is_still_right(void **state) {
    (void)state;
    size_t rejected = 0, accepted = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        bir_program *program = compile(seed);
        bir_results expected = run(program, 0, 0);
        VEC_FOREACH (instr, &program->instrs) {
            if (instr->edge_count == 0)
                continue;
            instr->edge_count--;
            bool sound = bir_verify(program, &(trn_error){0});
            instr->edge_count += !sound;
            ++*(sound ? &accepted : &rejected);
        }
        for (uint64_t order = 0; order < 3; order++)
            assert_true(agrees(&expected, run(program, order, 0), &(size_t){0}));
        bir_results_free(&expected);
        bir_program_free(program);
    }
    assert_true(rejected > 50 && accepted > 50);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(compiled_programs_survive_json),
        cmocka_unit_test(a_foreign_program_survives_json),
        cmocka_unit_test(a_sample_has_the_values_of_a_full_run),
        cmocka_unit_test(what_verifies_without_an_edge_is_still_right),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
