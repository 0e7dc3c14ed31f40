/* The table from opcode to rule, and the tiles that cores exchange. */
#include "check/flow/walk.h"

#include "check/flow/step.h"

/* Each of these has a signature in bir/verify/operands.c, on which its rule relies. */
static flow_rule *const rules[BIR_OPCODE_COUNT] = {
    [BIR_OP_LOAD] = flow_copy,
    [BIR_OP_SAVE] = flow_copy,
    [BIR_OP_DMA_COPY] = flow_copy,
    [BIR_OP_TENSOR_COPY] = flow_copy,
    [BIR_OP_TENSOR_COPY_DYNAMIC_SRC] = flow_copy,
    [BIR_OP_TENSOR_COPY_DYNAMIC_DST] = flow_copy,
    [BIR_OP_STREAM_TRANSPOSE] = flow_block_transpose,
    [BIR_OP_STREAM_SHUFFLE] = flow_shuffle,
    [BIR_OP_GATHER] = flow_gather,
    [BIR_OP_MATMULT] = flow_matmul,
    [BIR_OP_MATMULT_MX] = flow_matmul,
    [BIR_OP_QUANTIZE_MX] = flow_quantize,
    [BIR_OP_ACTIVATION] = flow_elementwise,
    [BIR_OP_EXPONENTIAL] = flow_elementwise,
    [BIR_OP_RECIPROCAL] = flow_elementwise,
    [BIR_OP_TENSOR_SCALAR] = flow_elementwise,
    [BIR_OP_TENSOR_SCALAR_PTR] = flow_elementwise,
    [BIR_OP_TENSOR_TENSOR] = flow_elementwise,
    [BIR_OP_MEMSET] = flow_elementwise,
    [BIR_OP_IOTA] = flow_elementwise,
    [BIR_OP_DROPOUT] = flow_elementwise,
    [BIR_OP_RNG] = flow_elementwise,
    [BIR_OP_RAND2] = flow_elementwise,
    [BIR_OP_RAND_GET_STATE] = flow_elementwise,
    [BIR_OP_REGISTER_MOVE] = flow_elementwise,
    [BIR_OP_REGISTER_ALU] = flow_elementwise,
    [BIR_OP_TENSOR_LOAD] = flow_elementwise,
    [BIR_OP_TENSOR_SAVE] = flow_elementwise,
    [BIR_OP_TENSOR_SCALAR_CACHE] = flow_scan,
    [BIR_OP_TENSOR_SCALAR_AFFINE_SELECT] = flow_affine_select,
    [BIR_OP_RANGE_SELECT] = flow_range_select,
    [BIR_OP_SELECT] = flow_select,
    [BIR_OP_COPY_PREDICATED] = flow_copy_predicated,
    [BIR_OP_TENSOR_REDUCE] = flow_reduce,
    [BIR_OP_BN_STATS] = flow_stats,
    [BIR_OP_BN_STATS_AGGREGATE] = flow_rows,
    [BIR_OP_MAX] = flow_rows,
    [BIR_OP_MAX_INDEX] = flow_rows,
    [BIR_OP_MATCH_REPLACE] = flow_rows,
    [BIR_OP_MAX_INDEX_AND_MATCH_REPLACE] = flow_rows,
    [BIR_OP_GET_SEQUENCE_BOUNDS] = flow_rows,
};

static void move_to(flow_step *step, uint32_t id, uint32_t core) {
    step->live->instr = id;
    step->live->core = core;
    step->instr = &step->program->instrs.items[id];
    step->attrs = bir_attrs_of(step->program, step->instr);
    step->outs = bir_outs(step->program, step->instr);
    step->ins = bir_ins(step->program, step->instr);
    step->wanted.count = 0;
}

static flow_rule *rule_of(const flow_step *step) {
    if (bir_class_of(step->instr) == BIR_IS_COLLECTIVE)
        return flow_collective;
    flow_rule *rule = rules[step->instr->opcode];
    return rule && !step->attrs->is_inexact ? rule : flow_unknown;
}

static void walk_stretch(flow_step *step, const stretch *part) {
    for (uint32_t id = part->end; id-- > part->first && !budget_is_spent(step->budget);) {
        move_to(step, id, part->core);
        if (outline_touches_operands(step->instr))
            rule_of(step)(step);
    }
}

static bool exchanges_tile(const flow_step *step) {
    return outline_is_exchange(step->program, step->instr) && step->instr->out_count == 1 &&
           step->instr->in_count == 1;
}

static void read_sent(flow_step *step, const element_mask *wanted, const bir_operand *received) {
    const bir_pattern *from = step_shape(step, step->ins), *to = step_shape(step, received);
    bool is_alike = from->partitions * from->elements == to->partitions * to->elements;
    VEC_FOREACH (part, wanted) {
        if (is_alike)
            mask_add_reshaped(step->budget, &step->needed, from->elements, *part, to->elements);
        else
            step_need(step, rectangle_of(from));
    }
    step_read(step, step->ins, is_alike ? CERTAIN : VALUES_DECIDE);
}

/* Every core sends before any receives. */
static void walk_meeting(flow_step *step, const stretch *first, const stretch *end) {
    element_mask wanted[OUTLINE_MOST_CORES] = {0};
    for (const stretch *part = first; part < end; part++) {
        move_to(step, part->first, part->core);
        if (exchanges_tile(step))
            claims_write(step->live, step->outs, NULL, CERTAIN, &wanted[part->core]);
        else
            walk_stretch(step, part);
    }
    for (const stretch *receiver = first; receiver < end; receiver++) {
        const bir_instr *receipt = &step->program->instrs.items[receiver->first];
        for (const stretch *sender = first; sender < end && wanted[receiver->core].count;
             sender++) {
            move_to(step, sender->first, sender->core);
            if (sender->core == bir_attrs_of(step->program, receipt)->number &&
                exchanges_tile(step))
                read_sent(step, &wanted[receiver->core], bir_outs(step->program, receipt));
        }
        VEC_FREE(&wanted[receiver->core]);
    }
}

walk_summary flow_walk(claim_table *live) {
    flow_step step = {
        .live = live, .budget = &live->layout->budget, .program = live->layout->program};
    const stretch *parts = live->outline->stretches.items;
    for (size_t end = live->outline->stretches.count, first; end > 0; end = first) {
        first = end - 1;
        while (first > 0 && parts[first - 1].is_meeting &&
               parts[first - 1].epoch == parts[first].epoch)
            first--;
        if (parts[first].is_meeting)
            walk_meeting(&step, parts + first, parts + end);
        else
            walk_stretch(&step, parts + first);
    }
    walk_summary summary = {step.matmul_products, BIR_NONE};
    for (size_t core = 0; core < OUTLINE_MOST_CORES && live->outline->is_whole; core++) {
        for (size_t i = 0; i < ACCUMULATOR_COUNT; i++) {
            if (step.accumulators[core][i].rows)
                summary.unset_total_reader = step.accumulators[core][i].reader;
        }
    }
    VEC_FREE(&step.wanted);
    VEC_FREE(&step.needed);
    return summary;
}
