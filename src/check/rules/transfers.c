/* The rules of DMAs and collectives. The tracer has those that depend on a view's dimensions. */
#include "check/rules/judge.h"

static void judge_memories(rule_judge *judge) {
    const bir_instr *instr = judge->instr;
    bool may_read = !judge->program->is_legacy_kernel && judge->release <= NKI_0_2;
    uint32_t count = (uint32_t)instr->out_count + instr->in_count, on_chip = 0;
    for (uint32_t i = 0; i < count; i++) {
        const bir_operand *operand = &judge->outs[i];
        on_chip += !bir_is_in(judge->program, operand, BIR_DRAM);
        if (bir_is_in(judge->program, operand, BIR_PSUM) && (i < instr->out_count || !may_read))
            rule_broken(judge, RULE_dma_psum, "a DMA cannot reach PSUM, where '%s' is",
                        judge_name(judge, operand));
    }
    bir_collective kind = judge->attrs->collective;
    if (bir_class_of(instr) == BIR_IS_COLLECTIVE && on_chip &&
        (on_chip < count || kind == BIR_CC_ALL_TO_ALL))
        rule_broken(judge, RULE_collective_memory, "this %s cannot take a tile in SBUF",
                    bir_collective_names[kind]);
}

static void judge_chip(rule_judge *judge) {
    const char *missing =
        judge->attrs->dma_mode == BIR_DMA_TRANSPOSE && !judge->chip->dma_transpose ? "dma_transpose"
        : judge->attrs->dge == BIR_DGE_HARDWARE && !judge->chip->hardware_descriptors
            ? "dge_mode.hwdge"
            : NULL;
    if (missing)
        rule_broken(judge, RULE_newer_chip, "%s needs trn2 or later, and the target is %s", missing,
                    judge->chip->name);
}

static void judge_index(rule_judge *judge, const bir_operand *operand) {
    const bir_pattern *pattern = judge_pattern(judge, operand);
    bool is_on_chip = !bir_is_in(judge->program, operand, BIR_DRAM);
    const bir_operand *index = bir_indices(judge->program, judge->instr) + pattern->index_slot;
    if (pattern->index_kind == BIR_INDEX_VECTOR && is_on_chip)
        rule_broken(judge, RULE_runtime_address, "a DMA cannot pick rows of '%s', which is a tile",
                    judge_name(judge, operand));
    const bir_operand *other_side =
        operand == judge->outs ? &judge->ins[judge->instr->in_count - 1] : judge->outs;
    if (pattern->index_kind == BIR_INDEX_VECTOR && judge->attrs->dma_mode == BIR_DMA_COPY &&
        !is_on_chip && bir_is_in(judge->program, other_side, BIR_DRAM))
        rule_broken(judge, RULE_runtime_address,
                    "a DMA cannot pick rows of '%s' with both sides in HBM",
                    judge_name(judge, operand));
    if (bir_is_in(judge->program, index, BIR_DRAM) || bir_is_in(judge->program, index, BIR_PSUM))
        rule_broken(judge, RULE_runtime_address, "the indices '%s' are not in SBUF",
                    judge_name(judge, index));
    if (judge->attrs->dge == BIR_DGE_NONE)
        rule_broken(judge, RULE_runtime_address,
                    "a run-time offset cannot go into descriptors that are made ahead of time");
    if (is_on_chip && operand == judge->ins && pattern->index_kind == BIR_INDEX_SCALAR)
        rule_broken(judge, RULE_sbuf_runtime_offset,
                    "a DMA from SBUF at a run-time offset has crashed AWS's compiler");
}

static void judge_skipping(rule_judge *judge) {
    const bir_operand *source = judge_tile(judge, 0);
    if (!judge->instr->index_count)
        rule_broken(judge, RULE_skip_without_index, "there is no run-time index to skip");
    else if (judge->attrs->dma_mode == BIR_DMA_TRANSPOSE && source &&
             judge_pattern(judge, source)->index_kind == BIR_INDEX_VECTOR)
        rule_broken(judge, RULE_skipping_transpose,
                    "an indirect dma_transpose that skips rows has hung the chip");
}

void judge_transfer(rule_judge *judge) {
    const bir_attrs *attrs = judge->attrs;
    const bir_operand *source = judge_tile(judge, 0);
    judge_memories(judge);
    judge_chip(judge);
    for (uint32_t i = 0; i < (uint32_t)judge->instr->out_count + judge->instr->in_count; i++) {
        if (judge_pattern(judge, &judge->outs[i])->index_kind)
            judge_index(judge, &judge->outs[i]);
    }
    if (attrs->skip_out_of_bounds && attrs->dma_mode != BIR_DMA_COPY)
        judge_skipping(judge);
    if (attrs->dge == BIR_DGE_HARDWARE && source && source->dtype != judge->outs->dtype)
        rule_broken(judge, RULE_hardware_descriptors, "with hwdge a DMA cannot turn %s into %s",
                    judge_type(source), judge_type(judge->outs));
}
