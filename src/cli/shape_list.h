/* The list of shapes that --shape and --shapes give. A shape is an object of sizes by name. */
#ifndef TRNTUNE_CLI_SHAPE_LIST_H
#define TRNTUNE_CLI_SHAPE_LIST_H

#include "base/buffer.h"
#include "cli/cli.h"

/* They all have the same names, and some --arg or --param uses each. NULL on failure. */
json_t *cli_read_shapes(const cli_call *call, trn_error *error);

/* Appends an option's value, with each word that names a size replaced by that size. Returns how
 * many were. The name in front of a --param stays. */
size_t cli_put_sizes(buffer *out, const char *value, bool is_param, const json_t *shape);

/* Appends "/K1024_M512". */
void cli_add_shape_folder(buffer *out, json_t *shape);

#endif
