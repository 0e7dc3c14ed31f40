/* The `run` command: .npy files in, the interpreter, .npy files out. */
#include "base/json_build.h"
#include "base/staging.h"
#include "base/words.h"
#include "check/settings.h"
#include "driver/follow.h"
#include "driver/narrow_inputs.h"
#include "driver/shown.h"
#include "kernel/framework.h"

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
    if (!check_results_are_sound(&program->problems, error))
        return false;
    VEC_FOREACH (rule, &program->problems.list)
        log_message(options, TRN_LOG_WARNING, "%s: %s", rule->where, rule->message);
    return (bir_interpret(bir, run, results, error) || error_prefix(error, "%s", program->input)) &&
           judge_faults(bir, results, options, error);
}

static json_t *describe_output(const bir_program *program, const bir_results *results, size_t index,
                               const char *path) {
    const bir_result *result = &results->items[index];
    json_t *shape = json_array();
    for (size_t axis = 0; axis < result->array.rank; axis++)
        json_array_append_new(shape, json_integer(result->array.shape[axis]));
    json_t *output = json_pack("{s:o, s:s, s:o}", "file", json_text(path), "dtype",
                               bir_dtypes[result->dtype].name, "shape", shape);
    VEC_FOREACH (tensor, &program->tensors) {
        if (tensor->output == index + 1 && tensor->input)
            json_put(&output, "parameter", json_integer(tensor->input - 1));
    }
    return output;
}

static bool write_output(const bir_program *program, const bir_results *results, size_t index,
                         const staging *stage, json_t *listed, trn_error *error) {
    char name[32];
    snprintf(name, sizeof name, "out%zu.npy", index);
    path_buffer path;
    return staging_path(stage, name, &path, error) &&
           npy_write(path.text, &results->items[index].array, error) &&
           path_join(&path, stage->folder, name, error) &&
           (json_array_append_new(listed, describe_output(program, results, index, path.text)) ==
                0 ||
            error_no_memory(error));
}

static bool make_outputs(const trn_program *program, const bir_run *run, staging *stage,
                         json_t *listed, trn_error *error) {
    bir_results results = {0};
    bool ok = compute(program, run, stage->log, &results, error);
    bir_shown_sort(run->shown);
    shown_print(program->bir, run->shown, stage->log);
    if (ok && (ok = staging_open(stage, error))) {
        for (size_t i = 0; ok && i < results.count; i++)
            ok = write_output(program->bir, &results, i, stage, listed, error);
        ok = staging_close(stage, ok, error);
    }
    bir_results_free(&results);
    return ok;
}

static bool make_tiles(const trn_program *program, const bir_run *run, staging *stage,
                       json_t *listed, trn_error *error) {
    if (program->kind != INPUT_KERNEL)
        return error_usage(error, "--save-tile is for kernels");
    bir_results results;
    if (!bir_interpret(program->bir, run, &results, error))
        return error_prefix(error, "%s", program->input);
    bir_results_free(&results);
    return staging_open(stage, error) &&
           staging_close(stage, shown_save(program->bir, run->shown, stage, listed, error), error);
}

/* A kind of files that a run makes. */
typedef struct product {
    const char *key, *pattern;
    bool (*make)(const trn_program *program, const bir_run *run, staging *stage, json_t *listed,
                 trn_error *error);
} product;

static bool read_seed(const trn_options *options, uint64_t *seed, trn_error *error) {
    check_settings settings;
    bool ok = check_settings_read(&settings, options, error);
    *seed = settings.seed;
    check_settings_free(&settings);
    return ok;
}

static bool make_from_files(const product *kind, const trn_program *program, const words *inputs,
                            staging *stage, json_t *listed, trn_error *error) {
    npy_array *arrays = calloc(inputs->count + 1, sizeof *arrays);
    if (!arrays)
        return error_no_memory(error);
    size_t read = 0;
    while (read < inputs->count && npy_read(inputs->items[read], &arrays[read], error))
        read++;
    bir_shown shown = {0};
    bir_run run = {.inputs = arrays, .input_count = read, .shown = &shown};
    trn_program *followed = NULL;
    bool ok = read == inputs->count && read_seed(stage->log, &run.seed, error) &&
              narrow_inputs_convert(program->graph, arrays, read, error) &&
              program_follow_data(program, &run, &followed, error) &&
              kind->make(followed ? followed : program, &run, stage, listed, error);
    trn_program_free(followed);
    bir_shown_free(&shown);
    while (read > 0)
        npy_free(&arrays[--read]);
    free(arrays);
    return ok;
}

static char *make(const product *kind, const trn_program *program, const char *const *inputs,
                  size_t input_count, const char *folder, const trn_options *options,
                  trn_error *error) {
    words files = {0};
    path_buffer weights;
    bool takes_own_weights = program->graph && input_count < program->graph->parameter_count &&
                             framework_is_exported_program(program->input);
    if (takes_own_weights && !folder_make_temporary(&weights, NULL, error))
        return NULL;
    bool ok =
        !takes_own_weights || framework_save_weights(program->input, weights.text, &files, error);
    for (size_t i = 0; i < input_count; i++)
        words_add(&files, inputs[i]);
    staging stage = {folder, options, .superseded = (const char *[]){kind->pattern, NULL},
                     .inputs = files.items};
    json_t *listed = json_array();
    char *text = NULL;
    if (ok && (!files.failed || error_no_memory(error)) &&
        make_from_files(kind, program, &files, &stage, listed, error))
        text = json_result(
            json_pack("{s:s, s:O}", "target", program->bir->target->name, kind->key, listed),
            error);
    json_decref(listed);
    words_free(&files);
    if (takes_own_weights)
        (void)folder_remove(weights.text, NULL);
    return text;
}

char *trn_run(const trn_program *program, const char *const *inputs, size_t input_count,
              const char *folder, const trn_options *options, trn_error *error) {
    static const product outputs = {"outputs", "out[0-9]*.npy", make_outputs};
    return make(&outputs, program, inputs, input_count, folder, options, error);
}

char *trn_save_tiles(const trn_program *program, const char *const *inputs, size_t input_count,
                     const char *folder, const trn_options *options, trn_error *error) {
    static const product tiles = {"tiles", "tile[0-9]*.npy", make_tiles};
    return make(&tiles, program, inputs, input_count, folder, options, error);
}
