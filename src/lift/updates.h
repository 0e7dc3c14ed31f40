/* A tensor in HBM that the kernel updates, as when it keeps a sum there. Its stores are held back,
 * so that a load of the same part gets the value, and the next store replaces it. */
#ifndef TRNTUNE_LIFT_UPDATES_H
#define TRNTUNE_LIFT_UPDATES_H

#include "lift/tiles.h"

typedef struct lift_updates {
    bool *is_held;         /* by tensor */
    graph_map *numbers;    /* of the parts, by their accesses */
    lift_access *accesses; /* by number */
    lift_contents *values; /* the same */
} lift_updates;

/* Holds the tensors of which some part is stored to twice. `values` is empty, and the caller's. */
lift_updates lift_find_updates(lifter *l, lift_contents *values);

/* NULL if just that part has not been stored to. */
const lift_value *lift_held_value(const lift_updates *updates, const lift_access *access);
void lift_hold(lifter *l, lift_updates *updates, const lift_access *access,
               const lift_value *value);

#endif
