/* Turns a loop that holds nothing but one DMA into a single, larger DMA. The loop's index becomes a
 * dim of both access patterns. */
#include "bir/build.h"
#include "loop/range.h"
#include "loop/rewrites/rewrite.h"
#include "loop/substitute.h"

#include <math.h>

/* What a DMA's descriptors can walk. */
enum { MOST_DMA_DIMS = 4 };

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

/* The dim that stands for the loop in one end of its transfer. Its step is 0 if there is none. */
static bir_dim loop_as_dim(loop_tree *tree, const loop_node *loop, const loop_node *transfer,
                           int end) {
    const bir_program *program = tree->program;
    const bir_pattern *pattern = bir_pattern_of(program, &transfer->operands[end]);
    const linear_scope *scope = loop_scope(tree, transfer);
    const linear *offset = linear_import(&tree->memory, program, scope, pattern->offset_expr);
    bir_dim dim = {.count = loop_fixed_trips(program, loop_block(tree, loop))};
    if (!linear_slope(offset, linear_look_up(scope, loop->block)->parts[0].atom, &dim.step) ||
        __builtin_mul_overflow(dim.step, loop_block(tree, loop)->step, &dim.step))
        dim.step = 0;
    return dim;
}

/* The elements from the first to the last that an access touches within a partition. */
static double free_span(const bir_pattern *pattern) {
    double span = 1;
    for (int i = 1; i < pattern->rank; i++)
        span += fabs((double)pattern->dims[i].step) * (double)(pattern->dims[i].count - 1);
    return span;
}

/* The trips must follow one another: on chip, side by side in the same partitions of one tile. */
static bool takes_dim(const bir_program *program, const bir_operand *operand, bir_dim dim) {
    const bir_pattern *pattern = bir_pattern_of(program, operand);
    if (operand->kind != BIR_ACCESS || pattern->rank < 2 || pattern->rank >= MOST_DMA_DIMS)
        return false;
    for (int i = 0; i < pattern->rank; i++) {
        if (pattern->dims[i].count_expr)
            return false;
    }
    const bir_tensor *tensor = bir_tensor_of(program, operand);
    double step = (double)dim.step, span = free_span(pattern);
    if (tensor->space == BIR_DRAM)
        return step >= span;
    double reach = step * (double)(dim.count - 1) + span;
    return tensor->blocks <= 1 && step >= span &&
           reach * bir_dtypes[operand->dtype].bytes <= (double)tensor->partition_bytes;
}

/* A store's trips could overlap in DRAM across partitions, where their order would matter. */
static bool trips_may_overlap(const bir_pattern *written, bir_dim dim) {
    double row = (double)written->dims[0].step, step = (double)dim.step;
    double span = free_span(written);
    return row < step * (double)(dim.count - 1) + span &&
           (row < span || step < row * (double)(written->partitions - 1) + span);
}

static const char *obstacle(loop_tree *tree, loop_request at) {
    const bir_program *program = tree->program;
    if (loop_fixed_trips(program, loop_block(tree, at.loop)) < 2)
        return "the loop may run only once";
    const loop_node *transfer = only_transfer(tree, at.loop);
    if (!transfer)
        return "its body is not a single plain load or store";
    const bir_operand *to = &transfer->operands[0], *from = &transfer->operands[1];
    bir_dim written = loop_as_dim(tree, at.loop, transfer, 0);
    if (bir_pattern_of(program, to)->partitions != bir_pattern_of(program, from)->partitions ||
        !takes_dim(program, to, written) ||
        !takes_dim(program, from, loop_as_dim(tree, at.loop, transfer, 1)))
        return "no one access pattern covers its transfers";
    if (bir_is_in(program, to, BIR_DRAM) && trips_may_overlap(bir_pattern_of(program, to), written))
        return "its stores may overlap";
    return NULL;
}

static void apply(loop_tree *tree, loop_request at) {
    const loop_node *transfer = only_transfer(tree, at.loop);
    for (int end = 0; transfer && end < 2; end++) {
        bir_operand *operand = &transfer->operands[end];
        const bir_pattern *pattern = bir_pattern_of(tree->program, operand);
        bir_dim dims[MOST_DMA_DIMS] = {pattern->dims[0], loop_as_dim(tree, at.loop, transfer, end)};
        memcpy(&dims[2], &pattern->dims[1], (pattern->rank - 1U) * sizeof *dims);
        operand->pattern = bir_add_pattern(tree->program, dims, pattern->rank + 1U, pattern);
    }
    loop_unwrap(tree, at.loop);
}

const loop_rewrite loop_coalesce = {"coalesce", obstacle, apply};
