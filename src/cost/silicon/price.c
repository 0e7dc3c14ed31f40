/* Sends an instruction to the formula for its class, and prices the tensor engine. */
#include "cost/silicon/price.h"

#include "cost/silicon/pricing.h"
#include "cost/work.h"

cost_rules silicon_rules(const silicon_model *model) {
    return (cost_rules){
        .shared_ports = model->chip->shared_ports,
        .launch_ns = silicon_whole_ns(model->values[SILICON_LAUNCH_NS]),
        .profiler_ns = silicon_whole_ns(model->values[SILICON_PROFILER_NS]),
        .semaphore_ns = silicon_whole_ns(model->values[SILICON_SEMAPHORE_NS]),
        .ramp_ns = silicon_whole_ns(model->values[SILICON_TENSOR_RAMP_NS]),
    };
}

/* An f32 product takes several passes. With ones and zeroes on one side, half of them drop out. */
static double pass_factor(const silicon_pricing *p, const bir_operand *data) {
    if (data->dtype != BIR_FLOAT32)
        return 1;
    if (p->attrs->is_transpose)
        return p->constants[SILICON_F32_TRANSPOSE_FACTOR];
    bool onezero = p->attrs->is_stationary_onezero || p->attrs->is_moving_onezero;
    /* The roofline counts every f32 matmul in full, which half an array always stays within. */
    bool half_array = bir_pattern_of(p->program, data)->partitions <= TARGET_PE_ROWS / 2;
    return p->constants[SILICON_F32_MATMUL_FACTOR] / (onezero && half_array ? 2 : 1);
}

static bool is_strided(const bir_program *program, const bir_operand *operand) {
    return cost_contiguous_run(program, operand) == 1 &&
           bir_pattern_of(program, operand)->elements > 1;
}

/* The stationary tile has a column for each partition of the result. Only columns that lie side by
 * side load several at a time. */
static double weight_load_cycles(const silicon_pricing *p, const bir_operand *data,
                                 const bir_pattern *result) {
    const double *k = p->constants;
    double columns = (double)result->partitions, share = columns / TARGET_PE_COLUMNS;
    double cycles = k[SILICON_WEIGHT_LOAD_CYCLES] * fmin(1, 2 * share);
    if (!p->attrs->is_transpose && p->instr->in_count > 1 && is_strided(p->program, data + 1))
        cycles = fmax(cycles, k[SILICON_STRIDED_WEIGHT_LOAD_CYCLES] * share);
    cycles *= pass_factor(p, data);
    if (data->dtype != BIR_FLOAT32 || p->attrs->is_transpose)
        return cycles;
    return fmax(cycles, k[SILICON_F32_WEIGHT_LOAD_CYCLES] * share);
}

/* The rows or the columns of the array that a matmul takes, a bit for each 32. */
static unsigned quarters_of(const bir_attrs *attrs, int axis) {
    enum { ALL = 0xF };
    unsigned size = attrs->tile_size[axis] / TARGET_PARTITION_QUADRANT;
    unsigned first = attrs->tile_position[axis] / TARGET_PARTITION_QUADRANT;
    unsigned quarters = ((1U << size) - 1) << first & ALL;
    return quarters ? quarters : ALL;
}

/* 0 for the whole array. */
static uint16_t array_tiles_of(const bir_attrs *attrs) {
    unsigned tiles = 0, columns = quarters_of(attrs, 1);
    for (unsigned rows = quarters_of(attrs, 0); rows; rows &= rows - 1)
        tiles |= columns << 4 * __builtin_ctz(rows);
    return tiles == UINT16_MAX ? 0 : (uint16_t)tiles;
}

/* Columns stream through the array while the next stationary tile loads in the background. */
void silicon_price_matmul(const silicon_pricing *p) {
    if (!p->instr->in_count || !p->instr->out_count) {
        p->record->traits |= COST_UNPRICED;
        return;
    }
    const double *k = p->constants;
    const bir_operand *moving = bir_ins(p->program, p->instr);
    const bir_pattern *in = bir_pattern_of(p->program, moving);
    const bir_pattern *out = bir_pattern_of(p->program, bir_outs(p->program, p->instr));
    double columns = (double)(p->attrs->is_transpose ? out->elements : in->elements);
    if (p->attrs->perf_mode != BIR_PERF_NONE)
        columns /= 2;
    double cycles = fmax(columns * pass_factor(p, moving) + k[SILICON_TENSOR_START_CYCLES],
                         weight_load_cycles(p, moving, out));
    double cycle_ns = 1000.0 / p->chip->clock_mhz[ENGINE_PE];
    double stream_ns = cycles * cycle_ns;
    double issue_ns = stream_ns / k[SILICON_TENSOR_SUSTAINED_SHARE];
    double latency_ns = fmax(stream_ns + k[SILICON_TENSOR_PIPELINE_CYCLES] * cycle_ns, issue_ns);
    /* AWS says that matmuls on separate tiles run together, but no timing shows how well. */
    p->record->array_tiles = array_tiles_of(p->attrs);
    if (p->record->array_tiles)
        issue_ns *= __builtin_popcount(p->record->array_tiles) / (double)COST_ARRAY_TILES;
    silicon_set_times(p, issue_ns, latency_ns - issue_ns);
    if (p->instr->opcode != BIR_OP_MATMULT || p->record->array_tiles)
        p->record->traits |= COST_GUESSED;
}

static void price_opaque(const silicon_pricing *p) {
    if (p->instr->opcode == BIR_OP_INLINE_ASM_BYTES && p->attrs->number) {
        silicon_set_times(p, p->attrs->number, 0);
    } else if (p->chip->clock_mhz[p->instr->engine] && p->instr->out_count) {
        silicon_price_compute(p);
    } else {
        p->record->traits |= COST_UNPRICED;
        return;
    }
    p->record->traits |= COST_GUESSED;
}

bool silicon_price(const silicon_model *model, const bir_program *program, uint32_t instr,
                   cost_record *record, trn_error *error) {
    const bir_instr *at = &program->instrs.items[instr];
    const silicon_pricing p = {model->chip, model->values, program, at, bir_attrs_of(program, at),
                               record};
    switch (bir_class_of(at)) {
    case BIR_IS_MATMUL:
        silicon_price_matmul(&p);
        break;
    case BIR_IS_COMPUTE:
        silicon_price_compute(&p);
        break;
    case BIR_IS_DMA:
    case BIR_IS_DESCRIPTOR:
        return silicon_price_dma(&p, error);
    case BIR_IS_COLLECTIVE:
        silicon_price_collective(&p);
        break;
    case BIR_IS_OPAQUE:
        price_opaque(&p);
        break;
    case BIR_IS_CONTROL:
    case BIR_IS_LOOP:
        if (at->opcode == BIR_OP_CORE_BARRIER)
            silicon_set_times(&p, model->values[SILICON_CORE_BARRIER_NS], 0);
        break;
    }
    return true;
}
