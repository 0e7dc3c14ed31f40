/* trntune fit */
#include "trntune/fit.h"

#include "cli/cli.h"

static void print_instructions(const json_t *instructions) {
    printf("Trained on %.0f instruction timings", cli_number(instructions, "samples"));
    if (cli_number(instructions, "skipped") > 0)
        printf("; %.0f more match no opcode", cli_number(instructions, "skipped"));
    const json_t *rows = json_object_get(instructions, "held_out");
    if (json_array_size(rows) == 0) {
        printf(".\nEach was at a single size, so none could be left out to test on.\n");
        return;
    }
    printf(".\n\nError on the sizes left out, median (mean)\n");
    printf("  %-18s %7s %16s %16s %16s\n", "opcode", "samples", "bundle", "silicon", "vendor");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        printf("  %-18s %7.0f", cli_string(row, "opcode"), cli_number(row, "samples"));
        for (const char *const *model = (const char *[]){"bundle", "silicon", "vendor", NULL};
             *model; model++)
            printf("  %5.1f%% (%5.1f%%)",
                   cli_number(json_object_get(row, "median_error_percent"), *model),
                   cli_number(json_object_get(row, "mean_error_percent"), *model));
        printf("\n");
    }
    if (cli_number(instructions, "formulas_kept") > 0)
        printf("Cases that keep the formula, which did better than a learned cost: %.0f\n",
               cli_number(instructions, "formulas_kept"));
}

static void print_kernels(const json_t *kernels) {
    const json_t *errors = json_object_get(kernels, "median_error_percent");
    printf("Calibrated on %.0f kernel timings. Median error: %.1f%% before, %.1f%% after",
           cli_number(kernels, "samples"), cli_number(errors, "before"),
           cli_number(errors, "after"));
    if (json_is_number(json_object_get(errors, "held_out")))
        printf(", %.1f%% on those left out", cli_number(errors, "held_out"));
    printf(".\n");
}

static void print_fit(const json_t *result) {
    const json_t *instructions = json_object_get(result, "instructions");
    const json_t *kernels = json_object_get(result, "kernels");
    if (json_is_object(instructions))
        print_instructions(instructions);
    if (json_is_object(kernels))
        print_kernels(kernels);
    const char *name;
    json_t *change, *changes = json_object_get(result, "constants");
    if (json_object_size(changes))
        printf("\nConstants\n");
    json_object_foreach (changes, name, change)
        printf("  %-26s %8.5g -> %.5g\n", name, cli_number(change, "from"),
               cli_number(change, "to"));
    if (cli_number(result, "other_chips") > 0)
        printf("\nTimings from other chips, left out: %.0f\n", cli_number(result, "other_chips"));
    if (cli_number(instructions, "learned") == 0 && json_object_size(changes) == 0)
        printf("\nThese timings improve nothing, so the bundle adds nothing to the model.\n");
    else
        printf("\nUse it with: --target %s --ml-model-directory %s\n", cli_string(result, "target"),
               cli_string(result, "bundle"));
}

static bool run_fit(cli_call *call, trn_error *error) {
    const char *folder = cli_output_folder(call, error);
    char *result = folder ? trn_fit(call->operands[0], folder, call->options, error) : NULL;
    bool done = result && cli_print_result(call, result, print_fit, error);
    free(result);
    return done;
}

const cli_command cli_fit_command = {
    .name = "fit",
    .usage = "SAMPLES -o DIR",
    .summary = "Train a bundle for --ml-model-directory on timings from a chip",
    .least_operands = 1,
    .most_operands = 1,
    .run = run_fit,
};
