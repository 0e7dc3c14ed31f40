/* The steps of a program that is more than plain blocks. sim/order.h is the way in. */
#ifndef TRNTUNE_SIM_LISTING_H
#define TRNTUNE_SIM_LISTING_H

#include "sim/order.h"

bool sim_list_steps(sim_order *order, const bir_program *program, sim_order_rules rules,
                    trn_error *error);

static inline bool sim_is_top_block(const bir_block *block) {
    return block->owner == BIR_NONE && !block->queue;
}

#endif
