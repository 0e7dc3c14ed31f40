/* Takes a plain program as it is, and sends any other to listing.c. */
#include "sim/order.h"

#include "base/numeric.h"
#include "sim/listing.h"

enum { MOST_CORES = 1024 };

/* Whether it is anything but one step of its own. */
static bool needs_listing(const bir_instr *instr) {
    return instr->predicate || bir_class_of(instr) == BIR_IS_LOOP ||
           instr->opcode == BIR_OP_DMA_TRIGGER || instr->opcode == BIR_OP_DMA_BLOCK ||
           instr->opcode == BIR_OP_CALL || instr->opcode == BIR_OP_DECLARE ||
           instr->opcode == BIR_OP_COMPARE_AND_BRANCH;
}

/* Makes a segment of each block, unless the program is not that plain. There is room for them. */
static bool take_as_is(sim_order *order, const bir_program *program) {
    for (uint32_t i = 0; i < program->blocks.count; i++) {
        const bir_block *block = &program->blocks.items[i];
        if (!sim_is_top_block(block) || block->first != order->count)
            return false;
        uint32_t core = program->functions.items[block->function].core;
        order->segments.items[order->segments.count++] =
            (sim_segment){i, core, .first = block->first, .end = block->end};
        for (uint32_t k = block->first; k < block->end; k++) {
            const bir_instr *instr = &program->instrs.items[k];
            if (bir_class_of(instr) <= BIR_IS_DMA && !instr->predicate)
                continue;
            if (needs_listing(instr))
                return false;
            sim_note_collective(order, program, instr);
        }
        order->count = block->end;
    }
    return true;
}

bool sim_order_build(sim_order *order, const bir_program *program, sim_order_rules rules,
                     trn_error *error) {
    *order = (sim_order){.cores = 1};
    VEC_FOREACH (function, &program->functions) {
        if (function->core >= MOST_CORES)
            return error_set(error, "a program may use at most %d cores", MOST_CORES);
        order->cores = MAX(order->cores, function->core + 1);
    }
    if (!VEC_RESERVE(&order->segments, program->blocks.count))
        return error_no_memory(error);
    if (take_as_is(order, program))
        return true;
    order->segments.count = order->count = 0;
    order->has_collectives = false;
    return sim_list_steps(order, program, rules, error);
}

void sim_order_free(sim_order *order) {
    VEC_FREE(&order->segments);
    VEC_FREE(&order->steps);
    VEC_FREE(&order->edges);
}
