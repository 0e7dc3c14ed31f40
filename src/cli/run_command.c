/* trntune run: computes a program's values. */
#include "cli/cli.h"

#include <stdlib.h>

static void print_files(const json_t *files) {
    size_t index;
    const json_t *file;
    json_array_foreach (files, index, file) {
        printf("%s  %s[", cli_string(file, "file"), cli_string(file, "dtype"));
        size_t axis;
        const json_t *size;
        json_array_foreach (json_object_get(file, "shape"), axis, size)
            printf("%s%" JSON_INTEGER_FORMAT, axis ? "," : "", json_integer_value(size));
        putchar(']');
        if (json_object_get(file, "where")) {
            fputs("  written at ", stdout);
            cli_print_text(cli_string(file, "where"), 0);
            printf(", core %.0f", cli_number(file, "core"));
        }
        putchar('\n');
    }
}

static void print_result(const json_t *result) {
    print_files(json_object_get(result, "outputs"));
    print_files(json_object_get(result, "tiles"));
}

/* One object with the keys of both, which it frees. */
static char *merge(char *first, char *second, trn_error *error) {
    json_t *object = json_loads(first, 0, NULL);
    char *text = json_object_update_new(object, json_loads(second, 0, NULL)) == 0
                     ? json_dumps(object, JSON_INDENT(2))
                     : NULL;
    if (!text)
        cli_fail(error, TRN_FAILED, "out of memory");
    json_decref(object);
    free(first);
    free(second);
    return text;
}

/* The tiles come first, since they are most wanted of a kernel whose results are spoilt. */
static char *run_on(const cli_call *call, const trn_program *program, const char **inputs,
                    size_t count, const char *folder, trn_error *error) {
    if (!cli_option(call, "save-tile"))
        return trn_run(program, inputs, count, folder, call->options, error);
    char *tiles = trn_save_tiles(program, inputs, count, folder, call->options, error);
    char *result = tiles ? trn_run(program, inputs, count, folder, call->options, error) : NULL;
    if (result)
        return merge(result, tiles, error);
    free(tiles);
    return NULL;
}

static char *run_on_inputs(const cli_call *call, const trn_program *program, const char *folder,
                           trn_error *error) {
    size_t count = 0;
    while (trn_options_get(call->options, "input", count))
        count++;
    const char **inputs = calloc(count + 1, sizeof *inputs);
    if (!inputs) {
        cli_fail(error, TRN_FAILED, "out of memory");
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        inputs[i] = trn_options_get(call->options, "input", i);
    char *result = run_on(call, program, inputs, count, folder, error);
    free(inputs);
    return result;
}

static bool run(cli_call *call, trn_error *error) {
    const char *folder = cli_output_folder(call, error);
    trn_program *program = folder && cli_guess_trip_count(call, error)
                               ? trn_program_load(call->operands[0], call->options, error)
                               : NULL;
    char *result = program ? run_on_inputs(call, program, folder, error) : NULL;
    bool ok = result && cli_print_result(call, result, print_result, error);
    free(result);
    trn_program_free(program);
    return ok;
}

const cli_command cli_run_command = {
    .name = "run",
    .usage = "INPUT --input A.npy ... -o DIR",
    .summary = "Compute the compiled program's values, and write out0.npy, out1.npy, ...",
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
