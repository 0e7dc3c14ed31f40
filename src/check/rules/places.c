/* The rules that depend on where an operand lies, and on what was written there before. */
#include "check/rules/judge.h"

#include <inttypes.h>

enum { PSUM_ALIGNMENT = 4, TRANSPOSE_ALIGNMENT = 32 };

static int64_t first_partition(const rule_judge *judge, const bir_operand *operand) {
    const bir_tensor *tile = bir_tensor_of(judge->program, operand);
    const bir_pattern *pattern = judge_pattern(judge, operand);
    int64_t first = tile->allocated ? tile->base_partition : 0;
    bir_region region;
    if (operand->offset != 0 && !pattern->index_kind &&
        bir_locate(judge->program, operand, &region))
        first += region.row;
    return first;
}

static void judge_first_partition(rule_judge *judge, const bir_operand *operand) {
    const bir_pattern *pattern = judge_pattern(judge, operand);
    int64_t first = first_partition(judge, operand);
    uint32_t alignment = first ? target_partition_alignment((uint32_t)pattern->partitions) : 1;
    if (first % alignment != 0)
        rule_broken(judge, RULE_partition_start,
                    "an access to %" PRId64 " partitions of '%s' starts at partition %" PRId64
                    ", and must start at a multiple of %u",
                    pattern->partitions, judge_name(judge, operand), first, alignment);
}

/* NULL for an instruction that streams only one tile. */
static const bir_operand *second_stream(const rule_judge *judge) {
    if (judge->attrs->is_scalar_tensor_tensor || judge->attrs->is_tensor_tensor_scan)
        return judge_tile(judge, 2);
    bir_opcode opcode = judge->instr->opcode;
    return opcode == BIR_OP_TENSOR_TENSOR || opcode == BIR_OP_MATMULT ? judge_tile(judge, 1) : NULL;
}

static void judge_input_partitions(rule_judge *judge) {
    const bir_operand *a = judge_tile(judge, 0), *b = second_stream(judge);
    if (!a || !b || !bir_is_in(judge->program, a, BIR_SBUF) ||
        !bir_is_in(judge->program, b, BIR_SBUF))
        return;
    int64_t first = first_partition(judge, a), second = first_partition(judge, b);
    if (first != second)
        rule_broken(judge, RULE_input_partitions,
                    "'%s' is read from partition %" PRId64 ", and '%s' from %" PRId64,
                    judge_name(judge, a), first, judge_name(judge, b), second);
}

static void judge_product(rule_judge *judge, const bir_region *region) {
    const char *name = judge_name(judge, judge->outs);
    if (region->low_byte / TARGET_PSUM_BANK_BYTES !=
        (region->high_byte - 1) / TARGET_PSUM_BANK_BYTES)
        rule_broken(judge, RULE_matmul_bank,
                    "the result lies in bytes %" PRId64 " to %" PRId64 " of '%s', in two banks",
                    region->low_byte, region->high_byte, name);
    if (judge->attrs->is_transpose && first_partition(judge, judge->outs))
        rule_broken(judge, RULE_transpose_partition,
                    "the transpose writes '%s' from partition %" PRId64, name,
                    first_partition(judge, judge->outs));
}

static void judge_accumulation(rule_judge *judge, const bir_region *region, rule_span *preset) {
    bool overlaps = region->low_byte < preset->high && preset->low < region->high_byte;
    if (bir_class_of(judge->instr) != BIR_IS_MATMUL) {
        *preset = (rule_span){(int32_t)region->low_byte, (int32_t)region->high_byte};
    } else if (overlaps) {
        if (judge->attrs->accumulation == BIR_ACCUMULATION_ADD)
            rule_broken(judge, RULE_accumulation_start,
                        "on %s a matmul cannot add to '%s', which another engine wrote",
                        judge->chip->name, judge_name(judge, judge->outs));
        *preset = (rule_span){0};
    }
}

static void judge_psum_write(rule_judge *judge, rule_span *preset) {
    const bir_operand *out = judge->outs;
    const bir_tensor *tile = bir_tensor_of(judge->program, out);
    bir_region region;
    if (!bir_locate(judge->program, out, &region))
        return;
    if (region.byte % PSUM_ALIGNMENT)
        rule_broken(judge, RULE_psum_alignment,
                    "the write to '%s' starts at byte %" PRId64 " of PSUM, not on 4 bytes",
                    judge_name(judge, out), region.byte);
    if (tile->pinned && tile->address % TARGET_PSUM_BANK_BYTES)
        rule_broken(judge, RULE_psum_address, "'%s' starts at byte %" PRIu64 " of its PSUM bank",
                    judge_name(judge, out), tile->address % TARGET_PSUM_BANK_BYTES);
    if (bir_class_of(judge->instr) == BIR_IS_MATMUL)
        judge_product(judge, &region);
    judge_accumulation(judge, &region, &preset[out->tensor]);
}

static void judge_transposed_write(rule_judge *judge) {
    const bir_operand *out = judge->outs;
    const bir_tensor *tile = bir_tensor_of(judge->program, out);
    const bir_pattern *pattern = judge_pattern(judge, out);
    bir_region region;
    if (!bir_locate(judge->program, out, &region))
        return;
    int64_t start = region.byte + (tile->pinned ? (int64_t)tile->address : 0);
    if (start % TRANSPOSE_ALIGNMENT)
        rule_broken(judge, RULE_dma_transpose_alignment,
                    "the transpose writes '%s' from byte %" PRId64 ", not on 32 bytes",
                    judge_name(judge, out), start);
    for (int dim = 1; dim < pattern->rank - 1; dim++) {
        int64_t stride = pattern->dims[dim].step * bir_dtypes[out->dtype].bytes;
        if (pattern->dims[dim].count > 1 && stride % TRANSPOSE_ALIGNMENT)
            rule_broken(judge, RULE_dma_transpose_alignment,
                        "the transpose writes '%s' every %" PRId64 " bytes, not a multiple of 32",
                        judge_name(judge, out), stride);
    }
}

void judge_places(rule_judge *judge, rule_span *preset) {
    const bir_instr *instr = judge->instr;
    if (!instr->out_count)
        return;
    if (judge->attrs->dma_mode == BIR_DMA_TRANSPOSE)
        judge_transposed_write(judge);
    if (bir_class_of(instr) > BIR_IS_MATMUL)
        return;
    for (uint32_t i = 0; i < (uint32_t)instr->out_count + instr->in_count; i++) {
        if (judge->outs[i].kind == BIR_ACCESS)
            judge_first_partition(judge, &judge->outs[i]);
    }
    judge_input_partitions(judge);
    if (bir_is_in(judge->program, judge->outs, BIR_PSUM))
        judge_psum_write(judge, preset);
}
