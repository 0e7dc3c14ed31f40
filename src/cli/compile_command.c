/* trntune compile: writes the scheduled program. It also stands in for `neuronx-cc compile`, and
 * so takes that command's flags and leaves its log. */
#include "cli/cli.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>

static void print_summary(const json_t *result) {
    const json_t *latency = json_object_get(result, "latency_ns");
    if (latency)
        printf("%s predicted on %s (%s model), %" JSON_INTEGER_FORMAT " instructions\n",
               cli_duration(json_number_value(latency)).text,
               json_string_value(json_object_get(result, "target")),
               json_string_value(json_object_get(result, "model")),
               json_integer_value(json_object_get(result, "instructions")));
    size_t index;
    const json_t *file;
    json_array_foreach (json_object_get(result, "files"), index, file)
        printf("wrote %s\n", json_string_value(file));
}

/* The vendor's --output names a NEFF, file.neff by default. Ours go into the folder that holds it.
 */
static char *output_folder(const cli_call *call, trn_error *error) {
    bool as_vendor = call->vendor_style || cli_option(call, "internal-autotune-subprocess");
    const char *output =
        as_vendor && !cli_option(call, "output") ? "." : cli_output_folder(call, error);
    if (!output)
        return NULL;
    char *folder = strdup(output);
    const char *suffix = strrchr(output, '.');
    if (folder && suffix && strcmp(suffix, ".neff") == 0) {
        char *neff = folder;
        folder = strdup(dirname(neff));
        free(neff);
    }
    if (!folder)
        cli_fail(error, TRN_FAILED, "out of memory");
    return folder;
}

static bool compile(cli_call *call, trn_error *error) {
    char *folder = output_folder(call, error);
    /* A log that was asked for also records a failure. Any other waits for the folder. */
    bool log_first = cli_option(call, "logfile") != NULL;
    char *result = NULL;
    bool ok = folder && (!log_first || cli_log_to_file(call, folder, false, error)) &&
              (result = trn_compile(call->operands[0], folder, call->options, error)) &&
              (log_first || cli_log_to_file(call, folder, false, error)) &&
              cli_print_result(call, result, print_summary, error);
    free(result);
    free(folder);
    return ok;
}

const cli_command cli_compile_command = {
    .name = "compile",
    .usage = "INPUT -o DIR",
    .summary = "Write the scheduled program, its metric store and an NKI kernel",
    .least_operands = 1,
    .most_operands = 1,
    .written = (const char *const[]){"bir.json", NULL},
    .takes_vendor_flags = true,
    .run = compile,
};
