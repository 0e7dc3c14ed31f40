/* Time by the scopes that a graph's author named: its layers, and the parts of each. */
#ifndef TRNTUNE_SIM_SCOPES_H
#define TRNTUNE_SIM_SCOPES_H

#include "sim/explain.h"

#include <jansson.h>

typedef enum scope_numbers {
    SCOPES_APART,   /* layer0/mlp, layer1/mlp, ... */
    SCOPES_TOGETHER /* one scope, with a star for the number, where three or more differ only so */
} scope_numbers;

/* Each scope holds those inside it, which follow it, most critical time first. NULL when memory
 * runs out. */
json_t *sim_scopes_json(const bir_program *program, const sim_shares *operators,
                        scope_numbers numbers);

#endif
