/* What each instruction computes. */
#ifndef TRNTUNE_LIFT_MEANINGS_H
#define TRNTUNE_LIFT_MEANINGS_H

#include "lift/step.h"

/* Into what parts an instruction can be cut. */
typedef enum lift_parts { LIFT_WHOLE, LIFT_BY_ROWS, LIFT_BY_ELEMENTS } lift_parts;

typedef struct lift_meaning {
    /* Its first result, once the step has its inputs. NULL for an opcode that does not lift. */
    const lift_value *(*result)(const lift_step *s);
    lift_parts parts;
    bool is_self_contained; /* it reads its inputs and writes its result by itself */
} lift_meaning;

extern const lift_meaning lift_meanings[BIR_OPCODE_COUNT];

/* The reduction that some instructions make of their result, through their engine's registers. */
void lift_reduce_result(const lift_step *s, const lift_value *result);

#endif
