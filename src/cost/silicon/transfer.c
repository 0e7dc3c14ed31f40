/* DMA.
 *
 * A transfer is descriptors, then the wire, then a wait that other transfers overlap:
 *
 *   generator   | descriptor_ns |
 *   DMA engines                 | runs x time of one |
 *   consumer                                         | dma_start_ns |
 */
#include "base/numeric.h"
#include "cost/silicon/pricing.h"
#include "cost/work.h"

enum { BEAT_BYTES = 32, PORT_PARTITIONS = 4, HALF_PARTITIONS = TARGET_PARTITIONS / 2 };

/* In each half of SBUF, eight engines take four partitions each, and then four more. So 32
 * partitions keep eight engines at work, and so do 64. Between two places in DRAM all take a share.
 */
static uint16_t engines_of(const silicon_pricing *p, const bir_operand *tile, double *share) {
    if (tile->kind != BIR_ACCESS || bir_is_in(p->program, tile, BIR_DRAM)) {
        *share = 1.0 / TARGET_DMA_ENGINES;
        return UINT16_MAX;
    }
    const bir_tensor *tensor = bir_tensor_of(p->program, tile);
    int64_t partitions = MAX(bir_pattern_of(p->program, tile)->partitions, 1);
    int64_t pitch = MAX((int64_t)(tensor->partition_bytes / bir_dtypes[tile->dtype].bytes), 1);
    int64_t first = tensor->base_partition + MAX(tile->offset, 0) / pitch;
    int64_t count = MIN(partitions, TARGET_PARTITIONS);
    first = MIN(first, TARGET_PARTITIONS - count) / PORT_PARTITIONS * PORT_PARTITIONS;
    unsigned engines = 0;
    for (int64_t at = first; at < first + count; at += PORT_PARTITIONS)
        engines |= 1U << (at % TARGET_PARTITION_QUADRANT / PORT_PARTITIONS +
                          at / HALF_PARTITIONS * TARGET_DMA_ENGINES / 2);
    int64_t most = MIN(count, PORT_PARTITIONS) +
                   MIN(MAX(count - TARGET_PARTITION_QUADRANT, 0), PORT_PARTITIONS);
    *share = (double)most / (double)count;
    return (uint16_t)engines;
}

/* The elements of the shortest contiguous run at either end. A transposing DMA gathers its own
 * on chip, so there only DRAM's count. */
static double run_elements(const silicon_pricing *p, const bir_operand *tile) {
    const bir_operand *operands = bir_outs(p->program, p->instr);
    bool transposes = p->attrs->dma_mode == BIR_DMA_TRANSPOSE;
    double run = bir_is_in(p->program, tile, BIR_DRAM)
                     ? INFINITY
                     : (double)bir_pattern_of(p->program, tile)->elements;
    for (int i = 0; i < p->instr->out_count + p->instr->in_count; i++) {
        if (operands[i].kind == BIR_ACCESS &&
            (!transposes || bir_is_in(p->program, &operands[i], BIR_DRAM)))
            run = fmin(run, (double)cost_contiguous_run(p->program, &operands[i]));
    }
    return fmax(run, 1);
}

/* How long the busiest engine works. A short run is bound by the rate of packets, a long one by
 * the rate of bytes, and the root of their squares gives AWS's curve between the two. */
static double wire_ns(const silicon_pricing *p, const bir_operand *tile) {
    double share;
    p->record->dma_engines = engines_of(p, tile, &share);
    double tile_bytes = (double)cost_operand_bytes(p->program, tile);
    double elements = tile_bytes / bir_dtypes[tile->dtype].bytes;
    double hbm_bytes = (double)cost_hbm_bytes(p->program, p->instr);
    double bytes = fmax(tile_bytes, hbm_bytes);
    double rate = p->chip->dma_engine_bytes_per_ns * p->constants[SILICON_DMA_SUSTAINED_SHARE];
    if (p->attrs->dma_mode == BIR_DMA_TRANSPOSE)
        rate *= p->constants[hbm_bytes > 0 ? SILICON_DMA_TRANSPOSE_SHARE
                                           : SILICON_DMA_SBUF_TRANSPOSE_SHARE];
    double run = run_elements(p, tile);
    double beats = fmax(run * bir_dtypes[tile->dtype].bytes / BEAT_BYTES, 1);
    double run_ns = fmin(beats * p->constants[SILICON_DMA_BEAT_NS],
                         p->constants[SILICON_DMA_RUN_BYTES] / p->chip->dma_engine_bytes_per_ns);
    double packets_ns = elements / run * run_ns;
    double bytes_ns = bytes / rate;
    return share * sqrt(bytes_ns * bytes_ns + packets_ns * packets_ns);
}

static double idle_partitions(const silicon_pricing *p, const bir_operand *tile) {
    if (!tile || tile->kind != BIR_ACCESS || bir_is_in(p->program, tile, BIR_DRAM))
        return 0;
    return (double)MAX(TARGET_PARTITIONS - bir_pattern_of(p->program, tile)->partitions, 0);
}

bool silicon_price_dma(const silicon_pricing *p, trn_error *error) {
    bir_dge dge = cost_descriptor_mode(p->chip, p->program, p->instr);
    if (dge == BIR_DGE_HARDWARE && !p->chip->hardware_descriptors)
        return error_set(error, "%s has no hardware descriptor generation (dge_type HWDGE)",
                         p->chip->name);
    silicon_constant interval = SILICON_STATIC_DESCRIPTOR_NS;
    p->record->descriptor_unit = COST_DESCRIPTORS_QUEUE;
    if (dge == BIR_DGE_SOFTWARE) {
        interval = SILICON_SOFTWARE_DESCRIPTOR_NS;
        p->record->descriptor_unit = COST_DESCRIPTORS_POOL;
    } else if (dge == BIR_DGE_HARDWARE) {
        interval = SILICON_HARDWARE_DESCRIPTOR_NS;
        if (p->instr->engine == ENGINE_ACTIVATION)
            p->record->descriptor_unit = COST_DESCRIPTORS_SECOND_QUEUE;
    }
    const bir_operand *tile = cost_dma_operand(p->program, p->instr);
    double descriptor_ns = p->constants[interval];
    if (dge == BIR_DGE_SOFTWARE)
        descriptor_ns -= idle_partitions(p, tile) * p->constants[SILICON_SOFTWARE_PARTITION_NS];
    if (p->instr->index_count > 0 && !cost_is_gather(p->program, p->instr))
        descriptor_ns += p->constants[SILICON_REGISTER_LOAD_NS];
    p->record->descriptor_ns = silicon_whole_ns(descriptor_ns);

    silicon_set_times(p, tile ? wire_ns(p, tile) : 0, p->constants[SILICON_DMA_START_NS]);
    return true;
}
