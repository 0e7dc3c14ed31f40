/* An instruction, or a part of one, on its way through the symbolic execution. */
#ifndef TRNTUNE_LIFT_STEP_H
#define TRNTUNE_LIFT_STEP_H

#include "lift/updates.h"

enum { LIFT_STEP_OPERANDS = 8 };

typedef struct lift_step {
    lifter *l;
    lift_contents *tensors;
    lift_updates *updates;
    const bir_instr *instr;
    const bir_attrs *attrs;
    int64_t first_row;                        /* of a part, within its instruction */
    lift_access accesses[LIFT_STEP_OPERANDS]; /* of the outs and the ins; rank 0 for a number */
    const lift_value *ins[LIFT_STEP_OPERANDS];
} lift_step;

/* With as few dims as it can have, but at least two. */
lift_access lift_access_of(lifter *l, const bir_operand *operand);
int64_t lift_columns_of(const lift_access *access);

static inline const bir_tensor *lift_tensor_of(const lift_step *s, const lift_access *access) {
    return &s->l->program->tensors.items[access->tensor];
}

/* As lift_read_tile, but also in HBM. */
const lift_value *lift_read(const lift_step *s, const lift_access *access, lift_seam *seam);
void lift_write(const lift_step *s, const lift_access *access, const lift_value *value);

/* Stores what is held back of a tensor, which is from then on like any other. */
void lift_release(const lift_step *s, uint32_t tensor);

#endif
