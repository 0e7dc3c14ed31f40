/* The vector, scalar and GpSimd engines. Each streams the elements of a partition at a rate that
 * depends on the opcode, the types and where the operands lie. The rates are those of AWS's
 * nki.isa reference and architecture guides. */
#include "cost/silicon/pricing.h"

enum { WIDEST_FAST_STRIDE_BYTES = 16, EXPONENTIAL_SPEEDUP = 4 };

/* What the rate depends on. A [P, 1] scalar beside a wider tile is read once, and is left out. */
typedef struct streams {
    double elements, partitions;
    int sbuf_inputs, scalar_inputs;
    bool touches_psum;
    bool all_16_bit, contiguous, wide_stride;
} streams;

static int64_t innermost_step(const bir_pattern *pattern) {
    for (int i = pattern->rank - 1; i > 0; i--) {
        if (pattern->dims[i].count > 1)
            return pattern->dims[i].step;
    }
    return 1;
}

static streams streams_of(const silicon_pricing *p) {
    streams s = {.all_16_bit = true, .contiguous = true};
    const bir_operand *operands = bir_outs(p->program, p->instr);
    int outs = p->instr->out_count;
    for (int i = 0; i < outs + p->instr->in_count; i++) {
        const bir_pattern *pattern = bir_pattern_of(p->program, &operands[i]);
        if (operands[i].kind != BIR_ACCESS)
            continue;
        if (pattern->elements <= 1 && i != outs) {
            s.scalar_inputs += i > outs;
            continue;
        }
        const bir_dtype_info *type = &bir_dtypes[operands[i].dtype];
        double step = fabs((double)innermost_step(pattern));
        bool in_psum = bir_is_in(p->program, &operands[i], BIR_PSUM);
        s.elements = fmax(s.elements, (double)pattern->elements);
        s.partitions = fmax(s.partitions, (double)pattern->partitions);
        s.sbuf_inputs += i >= outs && !in_psum;
        s.touches_psum |= in_psum;
        s.all_16_bit &= type->bytes == 2 && type->class == BIR_CLASS_FLOAT;
        s.contiguous &= step == 1;
        s.wide_stride |= step * type->bytes > WIDEST_FAST_STRIDE_BYTES;
    }
    return s;
}

/* A copy or tensor_scalar. 16-bit data runs fastest when it is contiguous and in SBUF. */
static double one_input_rate(const streams *s, double speedup) {
    int handicaps = !s->contiguous + s->touches_psum;
    if (!s->all_16_bit || handicaps == 2)
        return 1;
    return 1 / fmax(1, handicaps ? speedup / 2 : speedup);
}

/* Two tiles from SBUF share one port, which carries two 16-bit elements at once. */
static double two_input_rate(const silicon_pricing *p, const streams *s, bool packs) {
    if (s->sbuf_inputs < 2)
        return 1;
    double rate = p->constants[SILICON_VECTOR_TWO_INPUT_CYCLES];
    return packs && s->all_16_bit && s->contiguous ? rate / 2 : rate;
}

static bool is_add_or_multiply(bir_alu op) {
    return op == BIR_ALU_ADD || op == BIR_ALU_SUBTRACT || op == BIR_ALU_MULTIPLY;
}

static double tensor_scalar_rate(const silicon_pricing *p, const streams *s) {
    if (p->attrs->is_tensor_tensor_scan)
        return p->constants[SILICON_SCAN_CYCLES];
    if (p->attrs->is_scalar_tensor_tensor)
        return two_input_rate(p, s, false);
    if (p->instr->out_count > 1)
        return 1;
    if (!s->all_16_bit && !s->touches_psum && s->contiguous)
        return 1 / p->constants[SILICON_VECTOR_TWO_PORT_SPEEDUP];
    return one_input_rate(s, p->constants[SILICON_VECTOR_FAST_MODE_SPEEDUP]);
}

static bool is_zero_fill(const silicon_pricing *p) {
    const bir_operand *value = bir_ins(p->program, p->instr);
    return p->instr->in_count && value->kind == BIR_IMMEDIATE && value->value == 0;
}

/* Cycles for each element. */
static double vector_rate(const silicon_pricing *p, const streams *s) {
    bir_alu op = p->attrs->op0;
    switch (p->instr->opcode) {
    case BIR_OP_TENSOR_COPY:
    case BIR_OP_TENSOR_SCALAR:
    case BIR_OP_TENSOR_SCALAR_PTR:
        return tensor_scalar_rate(p, s);
    case BIR_OP_TENSOR_TENSOR:
        return two_input_rate(p, s, is_add_or_multiply(op) || p->chip->core != CORE_V2);
    case BIR_OP_COPY_PREDICATED:
        return two_input_rate(p, s, false);
    case BIR_OP_SELECT: /* a copy, then a predicated one */
        return 1 + two_input_rate(p, s, false);
    case BIR_OP_TENSOR_REDUCE:
        return s->all_16_bit && (op == BIR_ALU_ADD || op == BIR_ALU_MAX) ? 0.5 : 1;
    case BIR_OP_MEMSET:
        return s->all_16_bit && is_zero_fill(p) ? 0.5 : 1;
    case BIR_OP_RECIPROCAL:
        return p->constants[SILICON_RECIPROCAL_CYCLES];
    case BIR_OP_BN_STATS_AGGREGATE:
        return 13.0 / 3;
    case BIR_OP_EXPONENTIAL:
        return (s->all_16_bit ? 1.0 : 2.0) / EXPONENTIAL_SPEEDUP;
    default:
        return 1;
    }
}

static double scalar_rate(const silicon_pricing *p, const streams *s) {
    if (p->instr->opcode == BIR_OP_ACTIVATION)
        return 1;
    return one_input_rate(s, p->constants[SILICON_SCALAR_FAST_MODE_SPEEDUP]);
}

static double gpsimd_rate(const silicon_pricing *p, const streams *s) {
    bir_opcode opcode = p->instr->opcode;
    if (opcode == BIR_OP_IOTA || opcode == BIR_OP_TENSOR_SCALAR_AFFINE_SELECT ||
        opcode == BIR_OP_MEMSET)
        return 1;
    if (opcode == BIR_OP_TOP_K) { /* 4 n + K cycles in all */
        int64_t kept = bir_pattern_of(p->program, bir_outs(p->program, p->instr))->elements;
        return (4.0 * p->attrs->number + (double)kept) / fmax(s->elements, 1);
    }
    p->record->traits |= COST_GUESSED;
    if (opcode == BIR_OP_TENSOR_REDUCE && p->attrs->axis >= BIR_AXIS_XYZWC)
        return fmax(s->partitions * p->constants[SILICON_GPSIMD_PARTITION_CYCLES], 1);
    return p->constants[SILICON_GPSIMD_ARITHMETIC_CYCLES];
}

/* The scalar engine holds the tables of one set of functions at a time. Every set has the simple
 * ones, which get 0. */
static uint32_t table_set_of(bir_func func) {
    switch (func) {
    case BIR_FUNC_IDENTITY:
    case BIR_FUNC_COPY:
    case BIR_FUNC_RELU:
    case BIR_FUNC_PRELU:
    case BIR_FUNC_SQUARE:
    case BIR_FUNC_ABS:
    case BIR_FUNC_SIGN:
        return 0;
    case BIR_FUNC_LOG:
    case BIR_FUNC_TANH:
        return BIR_FUNC_EXP;
    case BIR_FUNC_ERF:
    case BIR_FUNC_ARCTAN:
        return BIR_FUNC_SIGMOID;
    default:
        return func;
    }
}

static bool is_undocumented(bir_opcode opcode) {
    switch (opcode) {
    case BIR_OP_POOL:
    case BIR_OP_BN_GRADIENTS:
    case BIR_OP_BN_BACKPROP:
    case BIR_OP_BN_BACKPROP2:
    case BIR_OP_TENSOR_SCALAR_CACHE:
    case BIR_OP_QUANTIZE_MX:
    case BIR_OP_GET_SEQUENCE_BOUNDS:
    case BIR_OP_RAND:
    case BIR_OP_RAND2:
    case BIR_OP_RNG:
        return true;
    default:
        return false;
    }
}

static engine engine_of(const silicon_pricing *p) {
    engine unit = p->instr->engine;
    if (unit == ENGINE_DVE || unit == ENGINE_ACTIVATION || unit == ENGINE_POOL)
        return unit;
    uint32_t able = bir_opcodes[p->instr->opcode].engines;
    if (able & 1U << ENGINE_DVE)
        return ENGINE_DVE;
    return able & 1U << ENGINE_ACTIVATION ? ENGINE_ACTIVATION : ENGINE_POOL;
}

/* The floor of an issue interval, which a run-time offset raises. */
static double least_cycles(const silicon_pricing *p) {
    return p->constants[p->instr->index_count ? SILICON_DYNAMIC_COPY_CYCLES
                                              : SILICON_ISSUE_FLOOR_CYCLES];
}

/* Traces give a lone instruction's time, which is the table's start and pipeline together. So a
 * calibrated start changes only how much of that time the next instruction overlaps. */
static double pipeline_cycles(const silicon_pricing *p, silicon_constant start,
                              silicon_constant pipeline) {
    double moved = p->constants[start] - silicon_constants[start].values[p->chip->core];
    return fmax(p->constants[pipeline] - moved, 0);
}

void silicon_price_compute(const silicon_pricing *p) {
    const double *k = p->constants;
    if (p->instr->opcode == BIR_OP_LOAD_ACT_FUNC_SET) {
        /* The load itself is charged to the first function that needs the set. */
        silicon_set_times(p, 0, 0);
        return;
    }
    streams s = streams_of(p);
    engine unit = engine_of(p);
    double rate, start, pipeline;
    if (unit == ENGINE_DVE) {
        rate = vector_rate(p, &s);
        start = k[SILICON_VECTOR_START_CYCLES];
        if (p->instr->opcode == BIR_OP_TENSOR_SCALAR_PTR)
            start += s.scalar_inputs * k[SILICON_VECTOR_OPERAND_CYCLES];
        pipeline = pipeline_cycles(p, SILICON_VECTOR_START_CYCLES, SILICON_VECTOR_PIPELINE_CYCLES);
    } else if (unit == ENGINE_ACTIVATION) {
        rate = scalar_rate(p, &s);
        start = k[SILICON_SCALAR_START_CYCLES];
        if (p->instr->opcode != BIR_OP_TENSOR_COPY)
            start += k[SILICON_ACTIVATION_START_CYCLES];
        pipeline = pipeline_cycles(p, SILICON_SCALAR_START_CYCLES, SILICON_SCALAR_PIPELINE_CYCLES);
    } else {
        rate = gpsimd_rate(p, &s);
        start = k[SILICON_GPSIMD_START_CYCLES];
        pipeline = 0;
    }
    rate += silicon_expansion_cycles(p);
    if (s.wide_stride)
        rate *= k[SILICON_WIDE_STRIDE_FACTOR];
    double cycles = fmax(start + rate * fmax(s.elements, 1), least_cycles(p));
    if (p->instr->out_count > 1) /* reading the running reduction back */
        cycles += k[SILICON_ISSUE_FLOOR_CYCLES];
    double cycle_ns = 1000.0 / p->chip->clock_mhz[unit];
    silicon_set_times(p, cycles * cycle_ns, pipeline * cycle_ns);

    if (p->instr->opcode == BIR_OP_ACTIVATION) {
        p->record->setup_key = table_set_of(p->attrs->func);
        p->record->setup_ns = (uint16_t)k[SILICON_ACTIVATION_TABLE_NS];
    }
    if (is_undocumented(p->instr->opcode))
        p->record->traits |= COST_GUESSED;
}
