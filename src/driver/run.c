/* The `run` command: .npy files in, the interpreter, .npy files out. */
#include "base/json.h"
#include "base/staging.h"
#include "base/words.h"
#include "bir/ranks.h"
#include "check/settings.h"
#include "driver/follow.h"
#include "driver/narrow_inputs.h"

#include <stdio.h>

/* Out of range, the chip would stop or give other values. A NaN may be the right answer. */
static bool judge_faults(const bir_program *program, const bir_results *results,
                         const trn_options *options, trn_error *error) {
    VEC_FOREACH (fault, &results->faults) {
        if (fault->kind == BIR_FAULT_RANGE || fault->kind == BIR_FAULT_INDEX)
            return error_set(error, "%s: %s", bir_fault_place(program, fault).text,
                             bir_fault_text(program, fault).text);
    }
    const bir_fault *nan = bir_fault_find(results, BIR_FAULT_NAN);
    if (nan)
        log_message(options, TRN_LOG_WARNING, "%s: %s", bir_fault_place(program, nan).text,
                    bir_fault_text(program, nan).text);
    return true;
}

static bool compute(const trn_program *program, const bir_run *run, const trn_options *options,
                    bir_results *results, trn_error *error) {
    const bir_program *bir = program->bir;
    if (!check_results_are_sound(&program->problems, error) || !bir_check_ranks_alike(bir, error))
        return false;
    VEC_FOREACH (rule, &program->problems.list)
        log_message(options, TRN_LOG_WARNING, "%s: %s", rule->where, rule->message);
    if (bir_has_other_ranks(bir))
        log_message(options, TRN_LOG_WARNING,
                    "the program has collectives: these are the values of rank 0 if every rank "
                    "sends what it does");
    return (bir_interpret(bir, run, results, error) || error_prefix(error, "%s", program->input)) &&
           judge_faults(bir, results, options, error);
}

static bool compute_from_files(const trn_program *program, const char *const *inputs,
                               size_t input_count, const trn_options *options, bir_results *results,
                               trn_error *error) {
    check_settings settings;
    bool has_settings = check_settings_read(&settings, options, error);
    uint64_t seed = settings.seed;
    check_settings_free(&settings);
    if (!has_settings)
        return false;
    npy_array *arrays = calloc(input_count + 1, sizeof *arrays);
    if (!arrays)
        return error_no_memory(error);
    size_t read = 0;
    while (read < input_count && npy_read(inputs[read], &arrays[read], error))
        read++;
    bir_run run = {.inputs = arrays, .input_count = input_count, .seed = seed};
    trn_program *followed = NULL;
    bool ok = read == input_count && narrow_inputs_convert(program->graph, arrays, read, error) &&
              program_follow_data(program, &run, &followed, error) &&
              compute(followed ? followed : program, &run, options, results, error);
    trn_program_free(followed);
    if (!ok)
        bir_results_free(results);
    while (read > 0)
        npy_free(&arrays[--read]);
    free(arrays);
    return ok;
}

static json_t *describe_output(const bir_result *result, const char *path) {
    json_t *shape = json_array();
    for (size_t axis = 0; axis < result->array.rank; axis++)
        json_array_append_new(shape, json_integer(result->array.shape[axis]));
    return json_pack("{s:o, s:s, s:o}", "file", json_text(path), "dtype",
                     bir_dtypes[result->dtype].name, "shape", shape);
}

static bool write_output(const bir_result *result, size_t index, const staging *stage,
                         json_t *listed, trn_error *error) {
    char name[32];
    snprintf(name, sizeof name, "out%zu.npy", index);
    path_buffer path;
    return staging_path(stage, name, &path, error) && npy_write(path.text, &result->array, error) &&
           path_join(&path, stage->folder, name, error) &&
           (json_array_append_new(listed, describe_output(result, path.text)) == 0 ||
            error_no_memory(error));
}

static bool write_outputs(const bir_results *results, staging stage, json_t *listed,
                          trn_error *error) {
    if (!staging_open(&stage, error))
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < results->count; i++)
        ok = write_output(&results->items[i], i, &stage, listed, error);
    return staging_close(&stage, ok, error);
}

char *trn_run(const trn_program *program, const char *const *inputs, size_t input_count,
              const char *folder, const trn_options *options, trn_error *error) {
    bir_results results = {0};
    if (!compute_from_files(program, inputs, input_count, options, &results, error))
        return NULL;
    json_t *listed = json_array();
    char *text = NULL;
    words read = {0};
    for (size_t i = 0; i < input_count; i++)
        words_add(&read, inputs[i]);
    staging stage = {folder, options, .superseded = (const char *[]){"out[0-9]*.npy", NULL},
                     .inputs = read.items};
    if ((!read.failed || error_no_memory(error)) && write_outputs(&results, stage, listed, error))
        text = json_result(
            json_pack("{s:s, s:O}", "target", program->bir->target->name, "outputs", listed),
            error);
    json_decref(listed);
    words_free(&read);
    bir_results_free(&results);
    return text;
}
