/* trntune score: times and checks many candidate kernels. */
#include "cli/cli.h"

#include <limits.h>

static bool run(cli_call *call, trn_error *error) {
    return trn_score(call->operands, (size_t)call->operand_count, call->options, error);
}

const cli_command cli_score_command = {
    .name = "score",
    .usage = "KERNEL... --reference FILE.py::FUNCTION\n"
             "- --reference FILE.py::FUNCTION < LIST",
    .summary = "Time and check many candidate kernels, and print a line of JSON for each",
    .least_operands = 1,
    .most_operands = INT_MAX,
    .run = run,
};
