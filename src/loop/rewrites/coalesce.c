/* Turns a loop that holds nothing but one DMA into a single, larger DMA. The loop's index becomes a
 * dim of both access patterns. */
#include "loop/range.h"
#include "loop/rewrites/access.h"
#include "loop/rewrites/rewrite.h"
#include "loop/substitute.h"

/* Inner loops of one trip are looked through. */
static const loop_node *only_transfer(const loop_tree *tree, const loop_node *loop) {
    const loop_node *only = loop->first;
    if (!only || only->next || only->instr.predicate)
        return NULL;
    if (loop_is_counted(only))
        return loop_fixed_trips(tree->program, loop_block(tree, only)) == 1
                   ? only_transfer(tree, only)
                   : NULL;
    const bir_attrs *attrs = bir_attrs_of(tree->program, &only->instr);
    bool is_plain = (only->instr.opcode == BIR_OP_LOAD || only->instr.opcode == BIR_OP_SAVE) &&
                    bir_operand_count(&only->instr) == 2 && attrs->dma_mode == BIR_DMA_COPY &&
                    !attrs->keep_order;
    return is_plain ? only : NULL;
}

/* The trips must follow one another: on chip, side by side in the same partitions of one tile. */
static bool takes_dim(loop_tree *tree, const loop_node *loop, const loop_node *transfer,
                      const bir_operand *end, bir_dim *dim) {
    const bir_program *program = tree->program;
    return loop_as_dim(tree, loop, transfer, end, dim) &&
           (double)dim->step >= loop_free_span(bir_pattern_of(program, end)) &&
           (bir_is_in(program, end, BIR_DRAM) || loop_dim_stays_in_partition(program, end, *dim));
}

/* A store's trips could overlap in DRAM across partitions, where their order would matter. */
static bool trips_may_overlap(const bir_pattern *written, bir_dim dim) {
    double row = (double)written->dims[0].step, step = (double)dim.step;
    double span = loop_free_span(written);
    return row < step * (double)(dim.count - 1) + span &&
           (row < span || step < row * (double)(written->partitions - 1) + span);
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    const bir_program *program = tree->program;
    if (loop_fixed_trips(program, loop_block(tree, at.node)) < 2)
        return "the loop may run only once";
    const loop_node *transfer = only_transfer(tree, at.node);
    if (!transfer)
        return "its body is not a single plain load or store";
    const bir_operand *to = &transfer->operands[0], *from = &transfer->operands[1];
    bir_dim written, read;
    if (bir_pattern_of(program, to)->partitions != bir_pattern_of(program, from)->partitions ||
        !takes_dim(tree, at.node, transfer, to, &written) ||
        !takes_dim(tree, at.node, transfer, from, &read))
        return "no one access pattern covers its transfers";
    if (bir_is_in(program, to, BIR_DRAM) && trips_may_overlap(bir_pattern_of(program, to), written))
        return "its stores may overlap";
    return NULL;
}

static void apply(loop_tree *tree, loop_request at) {
    const loop_node *transfer = only_transfer(tree, at.node);
    for (int end = 0; transfer && end < 2; end++) {
        bir_dim dim;
        (void)loop_as_dim(tree, at.node, transfer, &transfer->operands[end], &dim);
        loop_add_dim(tree->program, &transfer->operands[end], dim, 1);
    }
    loop_unwrap(tree, at.node);
}

const loop_rewrite loop_coalesce = {.name = "coalesce", .obstacle = obstacle, .apply = apply};
