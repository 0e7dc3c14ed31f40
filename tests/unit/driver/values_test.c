/* Samples and faults of the interpreter, on compiled graphs. */
#include "base/rng.h"
#include "bir/element.h"
#include "bir/interpret.h"
#include "driver/program.h"
#include "support/check.h"

#include <math.h>
#include <string.h>

enum { MOST_INPUTS = 4, TOKENS = 600, FEATURES = 200 };

/* Each row of its result depends on one row of `x`, by way of matmuls, a transpose and a sum. */
static const char layer[] = "HloModule layer\n"
                            "plus { a = f32[] parameter(0)\n b = f32[] parameter(1)\n"
                            "  ROOT c = f32[] add(a, b) }\n"
                            "ENTRY main {\n"
                            "x = f32[600,200] parameter(0)\n"
                            "up = f32[200,300] parameter(1)\n"
                            "down = f32[300,200] parameter(2)\n"
                            "h = f32[600,300] dot(x, up), lhs_contracting_dims={1},"
                            " rhs_contracting_dims={0}\n"
                            "e = f32[600,300] exponential(h)\n"
                            "zero = f32[] constant(0)\n"
                            "sum = f32[600] reduce(e, zero), dimensions={1}, to_apply=plus\n"
                            "sums = f32[600,300] broadcast(sum), dimensions={0}\n"
                            "p = f32[600,300] divide(e, sums)\n"
                            "ROOT y = f32[600,200] dot(p, down), lhs_contracting_dims={1},"
                            " rhs_contracting_dims={0}\n"
                            "}\n";

enum { LINE_OF_EXPONENTIAL = 10 };

typedef struct subject {
    trn_program *program;
    npy_array inputs[MOST_INPUTS];
    bir_run run;
} subject;

static int compile(void **state) {
    trn_error error;
    subject *made = *state = calloc(1, sizeof *made);
    made->program = trn_program_load(scratch_text("layer.hlo", layer), NULL, &error);
    assert_ok(made->program);
    made->run.inputs = made->inputs;
    rng random = {0};
    VEC_FOREACH (tensor, &made->program->bir->tensors) {
        if (!tensor->input)
            continue;
        size_t rank;
        const int64_t *shape = bir_list(made->program->bir, tensor->shape, &rank);
        npy_array *array = &made->inputs[tensor->input - 1];
        assert_ok(npy_new(array, 'f', sizeof(float), shape, rank, &error));
        for (size_t i = 0; i < array->count; i++)
            ((float *)array->data)[i] = (float)rng_unit(&random) - 0.5F;
        made->run.input_count++;
    }
    return 0;
}

static int release(void **state) {
    subject *made = *state;
    for (size_t i = 0; i < MOST_INPUTS; i++)
        npy_free(&made->inputs[i]);
    trn_program_free(made->program);
    free(made);
    return 0;
}

static bir_results run(const subject *made, const bir_sample *sample, size_t threads) {
    trn_error error;
    bir_results results;
    bir_run how = made->run;
    how.sample = sample;
    how.seed = how.threads = threads;
    assert_ok(bir_interpret(made->program->bir, &how, &results, &error));
    return results;
}

static double work_of(const subject *made, const bir_sample *sample) {
    trn_error error;
    double work;
    assert_ok(bir_sample_work(made->program->bir, sample, &work, &error));
    return work;
}

/* Returns how many elements were computed. Frees `part`. */
static size_t assert_agrees(const bir_results *whole, bir_results part) {
    const bir_result *want = whole->items, *got = part.items;
    size_t computed = 0;
    for (size_t i = 0; i < want->array.count; i++) {
        if (got->computed && !got->computed[i])
            continue;
        assert_true(bir_result_number(got, i) == bir_result_number(want, i));
        computed++;
    }
    assert_int_equal(part.faults.count, 0);
    bir_results_free(&part);
    return computed;
}

static void any_elements_have_the_values_of_a_full_run(void **state) {
    bir_results whole = run(*state, NULL, 1);
    assert_int_equal(assert_agrees(&whole, run(*state, NULL, 3)), TOKENS * FEATURES);
    for (uint64_t seed = 0; seed < 12; seed++) {
        rng random = {seed};
        bir_element_range ranges[3];
        for (size_t i = 0; i < 3; i++) {
            uint64_t third = TOKENS * FEATURES / 3;
            ranges[i].result = 0;
            ranges[i].count = 1 + rng_below(&random, seed % 2 ? 3 : 900);
            ranges[i].first = i * third + rng_below(&random, third - ranges[i].count);
        }
        assert_int_equal(
            assert_agrees(&whole, run(*state, &(bir_sample){ranges, 3, 3}, 1 + seed % 2)),
            ranges[0].count + ranges[1].count + ranges[2].count);
    }
    bir_results_free(&whole);
}

static void a_chosen_sample_keeps_its_budget_and_reaches_both_ends(void **state) {
    const subject *made = *state;
    trn_error error;
    bir_results whole = run(made, NULL, 1);
    bir_sample sample = {0};
    bir_sample_request request = {.work = 0.7 * work_of(made, NULL)};
    assert_ok(bir_sample_choose(made->program->bir, &request, &sample, &error));
    assert_true(work_of(made, &sample) <= request.work);
    bir_results part = run(made, &sample, 2);
    assert_true(part.items->computed[0] && part.items->computed[TOKENS * FEATURES - 1]);
    assert_in_range(assert_agrees(&whole, part), 8 * FEATURES, TOKENS * FEATURES / 2);

    request.work = work_of(made, NULL);
    assert_ok(bir_sample_choose(made->program->bir, &request, &sample, &error));
    assert_int_equal(assert_agrees(&whole, run(made, &sample, 2)), TOKENS * FEATURES);
    VEC_FREE(&sample);
    bir_results_free(&whole);
}

static uint32_t line_of(const bir_program *program, const bir_fault *fault) {
    assert_non_null(fault);
    return bir_source_at(program, program->instrs.items[fault->instr].source)->line;
}

static void an_overflow_is_traced_only_from_the_elements_that_it_spoils(void **state) {
    subject *made = *state;
    const bir_program *program = made->program->bir;
    float *last_row = (float *)made->inputs->data + (size_t)(TOKENS - 1) * FEATURES;
    float before = *last_row;
    *last_row = 1e4F;
    bir_results results = run(made, NULL, 1);
    const bir_fault *infinity = bir_fault_find(&results, BIR_FAULT_INFINITY);
    assert_int_equal(line_of(program, infinity), LINE_OF_EXPONENTIAL);
    assert_true(line_of(program, bir_fault_find(&results, BIR_FAULT_NAN)) > LINE_OF_EXPONENTIAL);
    assert_string_equal(bir_fault_text(program, infinity).text, "Exp makes the first infinity");
    bir_element_range row_before = {0, (uint64_t)(TOKENS - 2) * FEATURES, FEATURES};
    assert_agrees(&results, run(made, &(bir_sample){&row_before, 1, 1}, 1));
    bir_results_free(&results);
    *last_row = before;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_elements_have_the_values_of_a_full_run),
        cmocka_unit_test(a_chosen_sample_keeps_its_budget_and_reaches_both_ends),
        cmocka_unit_test(an_overflow_is_traced_only_from_the_elements_that_it_spoils),
    };
    return cmocka_run_group_tests(tests, compile, release);
}
