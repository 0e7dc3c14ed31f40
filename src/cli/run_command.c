/* trntune run: computes a program's values. */
#include "cli/cli.h"

#include <stdlib.h>

static void print_outputs(const json_t *result) {
    size_t index;
    const json_t *output;
    json_array_foreach (json_object_get(result, "outputs"), index, output) {
        printf("%s  %s[", json_string_value(json_object_get(output, "file")),
               json_string_value(json_object_get(output, "dtype")));
        size_t axis;
        const json_t *size;
        json_array_foreach (json_object_get(output, "shape"), axis, size)
            printf("%s%" JSON_INTEGER_FORMAT, axis ? "," : "", json_integer_value(size));
        puts("]");
    }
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
    char *result = trn_run(program, inputs, count, folder, call->options, error);
    free(inputs);
    return result;
}

static bool run(cli_call *call, trn_error *error) {
    const char *folder = cli_output_folder(call, error);
    trn_program *program = folder && cli_guess_trip_count(call, error)
                               ? trn_program_load(call->operands[0], call->options, error)
                               : NULL;
    char *result = program ? run_on_inputs(call, program, folder, error) : NULL;
    bool ok = result && cli_print_result(call, result, print_outputs, error);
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
