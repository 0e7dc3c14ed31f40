/* The subcommands, in the order of the help. */
#include "cli/cli.h"

const cli_command *const cli_commands[] = {
    &cli_tune_command,    &cli_sim_command,
    &cli_check_command,   &cli_score_command,
    &cli_compile_command, &cli_run_command,
    &cli_diff_command,    &cli_report_command,
    &cli_fit_command,     NULL,
};
