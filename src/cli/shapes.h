/* Runs a command once for each of --shape and --shapes, and prints a table. */
#ifndef TRNTUNE_CLI_SHAPES_H
#define TRNTUNE_CLI_SHAPES_H

#include "cli/cli.h"

typedef struct cli_column {
    const char *title;
    cli_text (*cell)(const json_t *result);
} cli_column;

typedef struct cli_table {
    /* The object that --json would print, for the caller to free. In `options` the sizes have been
     * put into each --arg and --param, and -o names a folder of this shape's own. */
    char *(*run)(cli_call *call, const trn_options *options, trn_error *error);
    const cli_column *columns; /* ends with a NULL title */
    const char *last_title;    /* of a column of any width */
    void (*print_last)(const json_t *result);
    bool (*is_stopped)(void); /* may be NULL */
} cli_table;

bool cli_has_shapes(const cli_call *call);

/* A shape that fails has its message as its row, and makes the status 1. */
bool cli_run_shapes(cli_call *call, const cli_table *table, trn_error *error);

#endif
