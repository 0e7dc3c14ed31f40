/* What is asked of an order, while it is built and after. */
#include "sim/order.h"

#include "base/numeric.h"

uint32_t sim_body_end(const bir_program *program, uint32_t instr) {
    uint32_t end = instr + 1;
    while (end < program->instrs.count) {
        /* Blocks nest, so the outermost one that begins here belongs to `instr`, if any does. */
        const bir_block *block = bir_block_of(program, end);
        if (block->owner != instr)
            break;
        end = MAX(block->end, end + 1);
    }
    return end;
}

const sim_segment *sim_segment_of(const sim_order *order, uint32_t step) {
    size_t low = 0;
    for (size_t high = order->segments.count - 1; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (order->segments.items[middle].end <= step)
            low = middle + 1;
        else
            high = middle;
    }
    return &order->segments.items[low];
}

void sim_note_collective(sim_order *order, const bir_program *program, const bir_instr *instr) {
    if (bir_class_of(instr) != BIR_IS_COLLECTIVE)
        return;
    order->has_collectives = true;
    sim_segment *segment = &VEC_LAST(&order->segments);
    if (instr->opcode != BIR_OP_COLLECTIVE)
        segment->highest_stream =
            MAX(segment->highest_stream, bir_attrs_of(program, instr)->stream_id);
}
