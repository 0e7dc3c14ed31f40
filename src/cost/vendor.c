/* The vendor's formulas, one function for each family of opcodes. */
#include "cost/vendor.h"

#include "base/numeric.h"
#include "bir/expr.h"
#include "cost/work.h"

#include <math.h>

const vendor_guesses vendor_default_guesses = {
    .base_cycles = 50,
    .pool_base_cycles = 150,
    .f32_matmul_factor = 4,
    .double_row_divisor = 2,
    .plain_rate = 1,
    .two_operand_rate = 2,
    .select_rate = 3,
    .bf16_reduce_rate = 0.5,
    .reciprocal_rate = 8,
    .collective_start_ns = 10000,
    .collective_bytes_per_ns = 400,
};

/* Published figures. */
enum {
    MATMUL_FILL_CYCLES = 200,
    MEMSET_START_CYCLES = 50,
    ACTIVATION_SBUF_CYCLES = 222,
    ACTIVATION_PSUM_CYCLES = 172,
    ACTIVATION_OTHER_CYCLES = 100,
    FIRST_SOFTWARE_DGE_NS = 500, /* on the chips that have no hardware generator */
    SOFTWARE_DGE_CYCLES = 700,
    HARDWARE_DGE_CYCLES = 500,
    DGE_CLOCK_MHZ = 1200
};

/* No size is taken as larger than this, which is refused anyway; it keeps the sums in range. */
#define MOST_ELEMENTS (INT64_C(1) << 44)

typedef struct pricing {
    const target *chip;
    const vendor_guesses *guesses;
    const bir_program *program;
    const bir_instr *instr;
} pricing;

static uint64_t cycles_to_ns(uint64_t cycles, uint32_t clock_mhz) {
    return cycles * 1000 / clock_mhz;
}

/* The model counts the tensor engine at half its clock. */
static uint32_t clock_of(const target *chip, engine unit, engine otherwise) {
    engine counted = chip->clock_mhz[unit] ? unit : otherwise;
    return MAX(chip->clock_mhz[counted] >> (counted == ENGINE_PE), 1);
}

static uint64_t elements_of(const pricing *p, const bir_operand *operand) {
    return MIN(bir_pattern_of(p->program, operand)->elements, MOST_ELEMENTS);
}

/* A symbolic or register access has no place yet, or gets one at run time. */
static bool is_physical(const pricing *p, const bir_operand *operand) {
    bir_expr offset = bir_pattern_of(p->program, operand)->offset_expr;
    return operand->kind == BIR_ACCESS && bir_expr_at(p->program, offset)->op != BIR_EXPR_RUNTIME;
}

/* The vendor looks at physical accesses alone. Where there is none, the others have to do. */
static uint64_t most_elements(const pricing *p) {
    const bir_operand *operands = bir_outs(p->program, p->instr);
    uint64_t physical = 0, any = 0;
    for (int i = 0; i < p->instr->out_count + p->instr->in_count; i++) {
        uint64_t elements = elements_of(p, &operands[i]);
        any = MAX(any, elements);
        if (is_physical(p, &operands[i]))
            physical = MAX(physical, elements);
    }
    return physical ? physical : any;
}

static bool reads(const pricing *p, bir_space space) {
    const bir_operand *ins = bir_ins(p->program, p->instr);
    for (int i = 0; i < p->instr->in_count; i++) {
        if (bir_is_in(p->program, &ins[i], space))
            return true;
    }
    return false;
}

/* Bit n: some access to memory has dtype n. */
static uint32_t dtypes_used(const pricing *p) {
    const bir_operand *operands = bir_outs(p->program, p->instr);
    uint32_t dtypes = 0;
    for (int i = 0; i < p->instr->out_count + p->instr->in_count; i++) {
        if (operands[i].kind == BIR_ACCESS && !bir_is_in(p->program, &operands[i], BIR_REGISTER))
            dtypes |= 1U << operands[i].dtype;
    }
    return dtypes;
}

static vendor_phases matmul(const pricing *p) {
    const bir_operand *moving = bir_ins(p->program, p->instr);
    uint64_t columns = p->instr->in_count ? elements_of(p, moving) : 0;
    uint8_t traits = p->instr->opcode == BIR_OP_MATMULT ? 0 : COST_GUESSED;
    if (p->instr->in_count && moving->dtype == BIR_FLOAT32) {
        columns *= p->guesses->f32_matmul_factor;
        traits = COST_GUESSED;
    }
    if (bir_attrs_of(p->program, p->instr)->perf_mode == BIR_PERF_DOUBLE_ROW) {
        columns /= p->guesses->double_row_divisor;
        traits = COST_GUESSED;
    }
    uint32_t clock = clock_of(p->chip, p->instr->engine, ENGINE_PE);
    return (vendor_phases){.execute_ns = cycles_to_ns(columns / 2 + MATMUL_FILL_CYCLES, clock),
                           .traits = traits};
}

static vendor_phases fill(const pricing *p) {
    uint64_t cycles = most_elements(p) + MEMSET_START_CYCLES;
    return (vendor_phases){.execute_ns = cycles_to_ns(cycles, p->chip->clock_mhz[ENGINE_DVE])};
}

static vendor_phases activation(const pricing *p) {
    uint32_t clock = clock_of(p->chip, p->instr->engine, ENGINE_ACTIVATION);
    uint32_t start = reads(p, BIR_SBUF)   ? ACTIVATION_SBUF_CYCLES
                     : reads(p, BIR_PSUM) ? ACTIVATION_PSUM_CYCLES
                                          : ACTIVATION_OTHER_CYCLES;
    return (vendor_phases){.read_ns = cycles_to_ns(start, clock),
                           .execute_ns = cycles_to_ns(most_elements(p), clock)};
}

static uint64_t transfer_ns(const pricing *p) {
    const bir_operand *operand = cost_dma_operand(p->program, p->instr);
    if (!operand)
        return 0;
    int64_t partitions = bir_pattern_of(p->program, operand)->partitions;
    uint64_t size = bir_dtypes[operand->dtype].bytes;
    uint64_t row = elements_of(p, operand) * size;
    uint64_t rate = p->chip->dma_engine_bytes_per_ns;
    if (size == 1 || bir_is_in(p->program, operand, BIR_DRAM))
        return cost_product(partitions, row) / (TARGET_DMA_ENGINES * rate);
    return cost_product(ceil_div(partitions, TARGET_DMA_ENGINES), row) / rate;
}

static uint64_t descriptor_ns(const pricing *p) {
    switch (p->guesses->chooses_descriptors ? cost_descriptor_mode(p->chip, p->program, p->instr)
                                            : bir_attrs_of(p->program, p->instr)->dge) {
    case BIR_DGE_SOFTWARE:
        return p->chip->hardware_descriptors ? cycles_to_ns(SOFTWARE_DGE_CYCLES, DGE_CLOCK_MHZ)
                                             : FIRST_SOFTWARE_DGE_NS;
    case BIR_DGE_HARDWARE:
        return cycles_to_ns(HARDWARE_DGE_CYCLES, DGE_CLOCK_MHZ);
    default:
        return 0;
    }
}

static vendor_phases dma(const pricing *p) {
    return (vendor_phases){.read_ns = VENDOR_DMA_START_NS + descriptor_ns(p),
                           .execute_ns = transfer_ns(p)};
}

static vendor_phases collective(const pricing *p) {
    double bytes = (double)cost_input_bytes(p->program, p->instr);
    double ranks = cost_collective_ranks(p->program, p->instr);
    double time = bytes * sqrt(ranks) / p->guesses->collective_bytes_per_ns;
    return (vendor_phases){.read_ns = p->guesses->collective_start_ns,
                           .execute_ns = (uint64_t)fmin(time, MOST_ELEMENTS),
                           .traits = COST_GUESSED};
}

/* Control flow and barriers are free, whatever their operands. */
static bool is_branch_or_barrier(bir_opcode opcode) {
    return bir_opcodes[opcode].class == BIR_IS_LOOP ||
           (opcode >= BIR_OP_NO_OP && opcode <= BIR_OP_HALT) ||
           (opcode >= BIR_OP_TERMINATOR && opcode <= BIR_OP_CORE_BARRIER) ||
           opcode == BIR_OP_DMA_TRIGGER || opcode == BIR_OP_DECLARE;
}

/* Cycles for each element, or 0 if no rule covers the instruction. */
static double element_rate(const pricing *p) {
    const vendor_guesses *guesses = p->guesses;
    const bir_attrs *attrs = bir_attrs_of(p->program, p->instr);
    uint32_t dtypes = dtypes_used(p);
    bool all_bf16 = dtypes == 1U << BIR_BFLOAT16;
    switch (p->instr->opcode) {
    case BIR_OP_TENSOR_TENSOR:
        return all_bf16 || reads(p, BIR_PSUM) ? guesses->plain_rate : guesses->two_operand_rate;
    case BIR_OP_COPY_PREDICATED:
        return reads(p, BIR_PSUM) ? guesses->plain_rate : guesses->two_operand_rate;
    case BIR_OP_SELECT:
        return guesses->select_rate;
    case BIR_OP_RECIPROCAL:
        return guesses->reciprocal_rate;
    case BIR_OP_TOP_K: /* AWS documents 4 cycles for each element searched */
        return 4.0 * attrs->number / fmax((double)most_elements(p), 1);
    case BIR_OP_TENSOR_SCALAR_PTR:
        if (attrs->is_tensor_tensor_scan || attrs->is_scalar_tensor_tensor)
            return guesses->two_operand_rate;
        break;
    case BIR_OP_TENSOR_REDUCE:
        if (all_bf16 && (attrs->op0 == BIR_ALU_ADD || attrs->op0 == BIR_ALU_MAX))
            return guesses->bf16_reduce_rate;
        break;
    default:
        break;
    }
    engine unit = p->instr->engine;
    bool vector = unit == ENGINE_POOL || unit == ENGINE_ACTIVATION || unit == ENGINE_DVE;
    return vector && dtypes ? guesses->plain_rate : 0;
}

static vendor_phases other(const pricing *p) {
    if (is_branch_or_barrier(p->instr->opcode))
        return (vendor_phases){0};
    double rate = element_rate(p);
    if (rate == 0)
        return (vendor_phases){.traits =
                                   bir_class_of(p->instr) == BIR_IS_CONTROL ? 0 : COST_UNPRICED};
    uint32_t clock = clock_of(p->chip, p->instr->engine, ENGINE_DVE);
    uint32_t base =
        p->instr->engine == ENGINE_POOL ? p->guesses->pool_base_cycles : p->guesses->base_cycles;
    uint64_t cycles = (uint64_t)(rate * (double)most_elements(p));
    return (vendor_phases){.read_ns = cycles_to_ns(base, clock),
                           .execute_ns = cycles_to_ns(cycles, clock),
                           .traits = COST_GUESSED};
}

bool vendor_phases_of(const target *chip, const vendor_guesses *guesses, const bir_program *program,
                      uint32_t instr, vendor_phases *phases, trn_error *error) {
    const pricing p = {chip, guesses, program, &program->instrs.items[instr]};
    bir_opcode opcode = p.instr->opcode;
    bir_opcode_class class = bir_class_of(p.instr);
    if (bir_attrs_of(program, p.instr)->dge == BIR_DGE_HARDWARE && !chip->hardware_descriptors)
        return error_set(error, "%s has no hardware descriptor generation (dge_type HWDGE)",
                         chip->name);
    if (class == BIR_IS_MATMUL && opcode != BIR_OP_MATMULT_BASE)
        *phases = matmul(&p);
    else if ((class == BIR_IS_DMA && opcode != BIR_OP_DMA) || class == BIR_IS_DESCRIPTOR)
        *phases = dma(&p);
    else if (class == BIR_IS_COLLECTIVE)
        *phases = collective(&p);
    else if (opcode == BIR_OP_ACTIVATION)
        *phases = activation(&p);
    else if (opcode == BIR_OP_MEMSET)
        *phases = fill(&p);
    else
        *phases = other(&p);
    return true;
}

bool vendor_price(const target *chip, const vendor_guesses *guesses, const bir_program *program,
                  uint32_t instr, cost_record *record, trn_error *error) {
    vendor_phases phases;
    if (!vendor_phases_of(chip, guesses, program, instr, &phases, error))
        return false;
    record->latency_ns = MIN(phases.read_ns + phases.execute_ns + phases.drain_ns, UINT32_MAX);
    record->issue_ns = vendor_issue_ns(record->latency_ns, record->timeline, record->traits);
    record->traits |= phases.traits;
    return true;
}
