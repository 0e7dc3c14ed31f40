/* Sends an instruction to the formula for its class, and prices the tensor engine. */
#include "cost/silicon/price.h"

#include "cost/silicon/pricing.h"

cost_rules silicon_rules(const silicon_model *model) {
    return (cost_rules){
        .shared_ports = model->chip->shared_ports,
        .launch_ns = silicon_whole_ns(model->values[SILICON_LAUNCH_NS]),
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

/* The stationary tile has a column for each partition of the result. */
static double weight_load_cycles(const silicon_pricing *p, const bir_operand *data,
                                 const bir_pattern *result) {
    const double *k = p->constants;
    double columns = (double)result->partitions;
    double cycles = k[SILICON_WEIGHT_LOAD_CYCLES] * pass_factor(p, data) *
                    fmin(1, columns / k[SILICON_ISSUE_FLOOR_CYCLES]);
    if (data->dtype != BIR_FLOAT32)
        return cycles;
    return fmax(cycles, k[SILICON_F32_WEIGHT_LOAD_CYCLES] * columns / TARGET_PE_COLUMNS);
}

/* Columns stream through the array while the next stationary tile loads in the background. */
void silicon_price_matmul(const silicon_pricing *p) {
    if (!p->instr->in_count || !p->instr->out_count) {
        p->record->traits |= COST_UNPRICED;
        return;
    }
    const bir_operand *moving = bir_ins(p->program, p->instr);
    const bir_pattern *in = bir_pattern_of(p->program, moving);
    const bir_pattern *out = bir_pattern_of(p->program, bir_outs(p->program, p->instr));
    double columns = (double)(p->attrs->is_transpose ? out->elements : in->elements);
    if (p->attrs->perf_mode != BIR_PERF_NONE)
        columns /= 2;
    double cycles = fmax(columns * pass_factor(p, moving), weight_load_cycles(p, moving, out));
    double cycle_ns = 1000.0 / p->chip->clock_mhz[ENGINE_PE];
    double stream_ns = cycles * cycle_ns;
    double issue_ns = stream_ns / p->constants[SILICON_TENSOR_SUSTAINED_SHARE];
    double latency_ns = stream_ns + p->constants[SILICON_TENSOR_PIPELINE_CYCLES] * cycle_ns;
    silicon_set_times(p, issue_ns, fmax(latency_ns - issue_ns, 0));
    /* Matmuls on separate tiles of the array may overlap, by a margin that nobody has published. */
    bool is_tiled = p->attrs->tile_position[0] || p->attrs->tile_position[1];
    if (p->instr->opcode != BIR_OP_MATMULT || is_tiled)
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
