/* Prints the "problems" of a result, if it has any. */
#ifndef TRNTUNE_CLI_PROBLEMS_H
#define TRNTUNE_CLI_PROBLEMS_H

#include "cli/cli.h"

void cli_print_problems(const json_t *result);

#endif
