/* Counts what an instruction does from its access patterns. */
#include "cost/work.h"

#include "base/numeric.h"

#include <math.h>

uint64_t cost_input_bytes(const bir_program *program, const bir_instr *instr) {
    uint64_t bytes = 0;
    for (int i = 0; i < instr->in_count; i++)
        bytes = cost_product(bytes + cost_operand_bytes(program, &bir_ins(program, instr)[i]), 1);
    return bytes;
}

static bool is_on_chip(const bir_program *program, const bir_operand *operand) {
    return bir_is_in(program, operand, BIR_SBUF) || bir_is_in(program, operand, BIR_PSUM);
}

const bir_operand *cost_dma_operand(const bir_program *program, const bir_instr *instr) {
    const bir_operand *out = instr->out_count ? bir_outs(program, instr) : NULL;
    const bir_operand *in = instr->in_count ? bir_ins(program, instr) : NULL;
    if (!out || !in)
        return out ? out : in;
    return !is_on_chip(program, out) && is_on_chip(program, in) ? in : out;
}

int64_t cost_contiguous_run(const bir_program *program, const bir_operand *operand) {
    const bir_pattern *pattern = bir_pattern_of(program, operand);
    int outermost = is_on_chip(program, operand) || pattern->index_kind == BIR_INDEX_VECTOR;
    int64_t run = 1;
    for (int i = pattern->rank - 1; i >= outermost; i--) {
        if (pattern->dims[i].count != 1 && pattern->dims[i].step != run)
            break;
        run = (int64_t)cost_product(run, pattern->dims[i].count);
    }
    return run;
}

uint64_t cost_hbm_bytes(const bir_program *program, const bir_instr *instr) {
    if (bir_class_of(instr) != BIR_IS_DMA && bir_class_of(instr) != BIR_IS_DESCRIPTOR)
        return 0;
    const bir_operand *operands = bir_outs(program, instr);
    const bir_operand *tile = cost_dma_operand(program, instr);
    uint64_t bytes = 0;
    for (int i = 0; i < instr->out_count + instr->in_count; i++) {
        if (!bir_is_in(program, &operands[i], BIR_DRAM))
            continue;
        /* The pattern of a gather may span the whole table, of which only a tile's worth moves. */
        bir_operand moved = operands[i];
        if (is_on_chip(program, tile) && cost_operand_bytes(program, tile) > 0 &&
            instr->opcode >= BIR_OP_GENERIC_INDIRECT_LOAD &&
            instr->opcode <= BIR_OP_INDIRECT_SAVE_ACCUMULATE)
            moved.pattern = tile->pattern;
        bytes = cost_product(bytes + cost_operand_bytes(program, &moved), 1);
    }
    return bytes;
}

bool cost_is_gather(const bir_program *program, const bir_instr *instr) {
    const bir_operand *operands = bir_outs(program, instr);
    for (int i = 0; instr->index_count && i < instr->out_count + instr->in_count; i++) {
        if (bir_pattern_of(program, &operands[i])->index_kind == BIR_INDEX_VECTOR)
            return true;
    }
    return false;
}

/* No index is known ahead of time, and only GpSimd can follow a vector of them. Otherwise GpSimd is
 * the compiler's first choice, but for spills and transposes. Kernels on the first core, and those
 * whose DMAs the legacy middle end may merge, have been timed at rates that GpSimd cannot reach, so
 * their descriptors count as made ahead. */
bir_dge cost_descriptor_mode(const target *chip, const bir_program *program,
                             const bir_instr *instr) {
    const bir_attrs *attrs = bir_attrs_of(program, instr);
    if (instr->index_count > 0)
        return attrs->dge == BIR_DGE_HARDWARE && !cost_is_gather(program, instr) ? BIR_DGE_HARDWARE
                                                                                 : BIR_DGE_SOFTWARE;
    if (attrs->dge != BIR_DGE_UNASSIGNED)
        return attrs->dge;
    if (bir_class_of(instr) == BIR_IS_DESCRIPTOR || attrs->is_spill ||
        !chip->hardware_descriptors || (program->is_legacy_kernel && !program->skips_middle_end))
        return BIR_DGE_NONE;
    return attrs->dma_mode == BIR_DMA_TRANSPOSE ? BIR_DGE_HARDWARE : BIR_DGE_SOFTWARE;
}

static bool is_packed(const bir_operand *operand) {
    return bir_dtypes[operand->dtype].class == BIR_CLASS_PACKED;
}

double cost_flops(const bir_program *program, const bir_instr *instr) {
    if (bir_class_of(instr) != BIR_IS_MATMUL || !instr->out_count || !instr->in_count ||
        bir_attrs_of(program, instr)->is_transpose)
        return 0;
    const bir_operand *moving = bir_ins(program, instr);
    const bir_pattern *pattern = bir_pattern_of(program, moving);
    double rows = (double)bir_pattern_of(program, bir_outs(program, instr))->partitions;
    return 2 * rows * (double)pattern->partitions * (double)pattern->elements *
           (is_packed(moving) ? 4 : 1);
}

double cost_matmul_speedup(const bir_program *program, const bir_instr *instr) {
    if (!instr->in_count)
        return 1;
    const bir_operand *moving = bir_ins(program, instr);
    if (is_packed(moving))
        return 4;
    if (bir_attrs_of(program, instr)->perf_mode != BIR_PERF_NONE)
        return 2;
    return moving->dtype == BIR_FLOAT32 ? 0.25 : 1;
}

uint32_t cost_collective_ranks(const bir_program *program, const bir_instr *instr) {
    size_t count;
    const int64_t *groups = bir_list(program, bir_attrs_of(program, instr)->list, &count);
    uint32_t ranks = 0;
    while (ranks < count && groups[ranks] >= 0)
        ranks++;
    return MAX(ranks, 1);
}

static uint8_t bank_range(double first, double last) {
    if (first >= TARGET_PSUM_BANKS || last < 0)
        return 0;
    unsigned low = (unsigned)fmax(first, 0), high = (unsigned)fmin(last, TARGET_PSUM_BANKS - 1);
    return (uint8_t)((2U << high) - (1U << low));
}

uint8_t cost_banks_spanned(const bir_program *program, const bir_operand *operand) {
    const bir_tensor *tile = bir_tensor_of(program, operand);
    /* In doubles, because the steps of a foreign program may be wild. */
    const bir_pattern *pattern = bir_pattern_of(program, operand);
    int64_t size = bir_dtypes[operand->dtype].bytes;
    int64_t pitch = MAX((int64_t)(tile->partition_bytes / size), 1);
    double low = (double)floor_mod(operand->offset, pitch), high = low;
    for (int i = 1; i < pattern->rank; i++) {
        double span = (double)pattern->dims[i].step * (double)MAX(pattern->dims[i].count - 1, 0);
        *(span < 0 ? &low : &high) += span;
    }
    double first = (double)tile->address + low * (double)size;
    double last = (double)tile->address + (high + 1) * (double)size - 1;
    return bank_range(tile->bank + floor(first / TARGET_PSUM_BANK_BYTES),
                      tile->bank + floor(last / TARGET_PSUM_BANK_BYTES));
}
