/* The public prediction API, on programs of two cores and from several threads. */
#include "bir/build.h"
#include "driver/program.h"
#include "support/check.h"
#include "trntune/predict.h"

#include <pthread.h>

static void add_memsets(bir_program *bir, int count) {
    bir_source place = {
        .file = bir_add_string(bir, "kernel.py"), .line = 7, .label = bir_add_string(bir, "clear")};
    bir_instr instr = {.opcode = BIR_OP_MEMSET,
                       .engine = ENGINE_DVE,
                       .out_count = 1,
                       .source = bir_add_source(bir, place)};
    bir_operand tile = bir_whole(bir, bir_add_tile(bir, "t", BIR_SBUF, BIR_FLOAT32, 128, 512));
    for (int i = 0; i < count; i++)
        bir_add_instr(bir, instr, &tile);
}

/* Core 0 works for long before a barrier, and core 1 after it. */
static trn_program *make_two_cores(int work) {
    bir_program *bir = bir_program_new(target_default());
    for (uint32_t core = 0; core < 2; core++) {
        bir_begin_function(bir, core ? "second" : "first", core);
        add_memsets(bir, core ? 1 : work);
        bir_add_instr(bir, (bir_instr){.opcode = BIR_OP_CORE_BARRIER, .engine = ENGINE_DVE}, NULL);
        add_memsets(bir, core ? work : 1);
        bir_end_block(bir);
    }
    trn_error error;
    assert_ok(bir_built(bir, &error));
    trn_program *program = program_wrap(bir, "test", INPUT_BIR, &error);
    assert_ok(program);
    return program;
}

static trn_prediction *predict(const trn_program *program, const char *model) {
    trn_error error;
    trn_options *options = trn_options_new();
    assert_ok(trn_options_set(options, "model", model, &error));
    trn_prediction *prediction = trn_predict(program, options, &error);
    assert_ok(prediction);
    uint64_t latency_ns;
    assert_ok(trn_predict_latency(program, options, &latency_ns, &error));
    assert_int_equal(latency_ns, trn_prediction_latency_ns(prediction));
    trn_options_free(options);
    return prediction;
}

static void lists_the_events_of_cores_that_run_side_by_side(void **state) {
    (void)state;
    trn_program *program = make_two_cores(2);
    trn_prediction *prediction = predict(program, "vendor");
    assert_int_equal(trn_prediction_latency_ns(prediction), 2 * 485 + 585);
    trn_event event;
    assert_true(trn_prediction_event(prediction, 7, &event));
    assert_int_equal(event.start_ns, 2 * 485);
    assert_int_equal(event.duration_ns, 585);
    assert_int_equal(event.core, 1);
    assert_int_equal(event.instruction, 7);
    assert_int_equal(event.line, 7);
    assert_string_equal(event.engine, "DVE");
    assert_string_equal(event.opcode, "Memset");
    assert_string_equal(event.file, "kernel.py");
    assert_string_equal(event.label, "clear");
    assert_false(trn_prediction_event(prediction, 8, &event));
    trn_prediction_free(prediction);
    trn_program_free(program);
}

static void cores_meet_at_a_barrier_under_silicon(void **state) {
    (void)state;
    enum { WORK = 10 };
    trn_program *program = make_two_cores(WORK);
    trn_prediction *prediction = predict(program, "silicon");
    trn_event barriers[2], first, last;
    assert_true(trn_prediction_event(prediction, WORK, &barriers[0]));
    assert_true(trn_prediction_event(prediction, WORK + 3, &barriers[1]));
    assert_string_equal(barriers[1].opcode, "CoreBarrier");
    assert_int_equal(barriers[0].start_ns, barriers[1].start_ns);
    assert_true(trn_prediction_event(prediction, 0, &first));
    assert_true(trn_prediction_event(prediction, 2 * WORK + 3, &last));
    assert_true(first.critical && last.critical);
    assert_int_equal(last.start_ns + last.duration_ns, trn_prediction_latency_ns(prediction));
    trn_prediction_free(prediction);
    trn_program_free(program);
}

static void *predict_with_defaults(void *program) {
    return trn_predict(program, NULL, NULL);
}

static void threads_share_a_program(void **state) {
    (void)state;
    enum { THREADS = 6 };
    trn_program *program = make_two_cores(40000);
    trn_prediction *alone = predict(program, "silicon");
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, predict_with_defaults, program), 0);
    for (int i = 0; i < THREADS; i++) {
        void *prediction;
        pthread_join(threads[i], &prediction);
        assert_non_null(prediction);
        assert_string_equal(trn_prediction_json(prediction), trn_prediction_json(alone));
        trn_prediction_free(prediction);
    }
    trn_prediction_free(alone);
    trn_program_free(program);
}

/* Returns the result's text, or NULL. */
static void *load_and_predict(void *path) {
    trn_program *program = trn_program_load(path, NULL, NULL);
    trn_prediction *prediction = program ? trn_predict(program, NULL, NULL) : NULL;
    char *text = prediction ? strdup(trn_prediction_json(prediction)) : NULL;
    trn_prediction_free(prediction);
    trn_program_free(program);
    return text;
}

static void threads_read_and_compile_side_by_side(void **state) {
    (void)state;
    enum { THREADS = 6 };
    static char *const paths[] = {"tests/programs/every_feature.json",
                                  "tests/programs/no_edges.json", "examples/mlp.hlo.txt"};
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, load_and_predict, paths[i / 2]), 0);
    void *texts[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], &texts[i]);
    for (int i = 0; i < THREADS; i++) {
        char *alone = load_and_predict(paths[i / 2]);
        assert_non_null(alone);
        assert_non_null(texts[i]);
        assert_string_equal(texts[i], alone);
        free(alone);
        free(texts[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_the_events_of_cores_that_run_side_by_side),
        cmocka_unit_test(cores_meet_at_a_barrier_under_silicon),
        cmocka_unit_test(threads_share_a_program),
        cmocka_unit_test(threads_read_and_compile_side_by_side),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
