/* trntune check: says whether an input is fit to take to a chip. */
#include "cli/problems.h"

#include <stdlib.h>

static void print_verdict(const json_t *result) {
    cli_print_problems(result);
    size_t index;
    const json_t *output;
    json_array_foreach (json_object_get(result, "outputs"), index, output) {
        if (json_is_null(json_object_get(output, "relative_l2")))
            printf("Result %-4zuno finite error\n", index);
        else
            printf("Result %-4zurelative L2 error %.3g (%.3g allowed), largest error %.3g\n", index,
                   cli_number(output, "relative_l2"), cli_number(output, "tolerance"),
                   cli_number(output, "max_error"));
    }
    if (json_is_string(json_object_get(result, "checked"))) {
        printf("%-11s", "Values");
        cli_print_text(cli_string(result, "checked"), 0);
        putchar('\n');
    }
    if (json_is_true(json_object_get(result, "ok")))
        printf("No problem found for %s\n", cli_string(result, "target"));
}

static bool run(cli_call *call, trn_error *error) {
    bool has_inputs = trn_options_get(call->options, "input", 0);
    char *text = !has_inputs || cli_guess_trip_count(call, error)
                     ? trn_check(call->operands[0], call->options, error)
                     : NULL;
    json_t *result = text ? json_loads(text, 0, NULL) : NULL;
    bool ok = text && cli_print_result(call, text, print_verdict, error);
    call->answered_no = !json_is_true(json_object_get(result, "ok"));
    json_decref(result);
    free(text);
    return ok;
}

const cli_command cli_check_command = {
    .name = "check",
    .usage = "INPUT\n"
             "INPUT --reference FILE.py::FUNCTION\n"
             "INPUT --against OTHER",
    .summary = "Say whether a kernel, graph or design is right, and fit to take to a chip",
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
