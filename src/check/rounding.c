#include "check/rounding.h"

#include "base/numeric.h"
#include "bir/region.h"

#include <math.h>

/* Each tensor's rows are cut into this many slices, so that work on one part of a tile does not
 * lengthen the chains of the others. */
enum { SLICES = 32 };

typedef float slice_variances[SLICES];

double check_unit_roundoff(bir_dtype dtype) {
    static const int mantissa_bits[BIR_DTYPE_COUNT] = {
        [BIR_FLOAT32] = 23,       [BIR_FLOAT32R] = 10,        [BIR_FLOAT16] = 10,
        [BIR_BFLOAT16] = 7,       [BIR_FLOAT8_E3] = 4,        [BIR_FLOAT8_E4] = 3,
        [BIR_FLOAT8_E4M3FN] = 3,  [BIR_FLOAT8_E4M3FN_X4] = 3, [BIR_FLOAT8_E5] = 2,
        [BIR_FLOAT8_E5M2_X4] = 2, [BIR_FLOAT4_E2M1FN_X4] = 1};
    return mantissa_bits[dtype] ? ldexp(0.5, -mantissa_bits[dtype]) : 0;
}

double check_rounding_variance(double terms, bir_dtype dtype) {
    /* Over a type's numbers, the RMS of a rounding's relative error is this share of its bound. */
    const double typical = 0.43;
    double single = typical * check_unit_roundoff(BIR_FLOAT32);
    double last = typical * check_unit_roundoff(dtype);
    return terms * single * single + last * last;
}

double check_default_tolerance(double variance, size_t count) {
    /* One tile in a hundred, dropped from a sum in bfloat16, is over 4 deviations. Functions such
     * as exp differ between libraries by a few units, which the floor allows. */
    const double deviations = 2.5, floor = 1e-5;
    double for_few = 1 + 2 / sqrt((double)MAX(count, 1));
    return variance > 0 ? fmax(deviations * sqrt(variance), floor) * for_few : 0;
}

static bool alu_rounds(bir_alu op) {
    return (op >= BIR_ALU_ADD && op <= BIR_ALU_DIVIDE) || op == BIR_ALU_POW || op == BIR_ALU_MOD ||
           op == BIR_ALU_RSQRT || op == BIR_ALU_AVERAGE;
}

static double elements_of(const bir_program *program, const bir_operand *operand) {
    const bir_pattern *pattern = bir_pattern_of(program, operand);
    return (double)MAX(pattern->partitions * pattern->elements, 1);
}

/* How many float32 roundings lie between an input and an element of `out`. */
static double steps_of(const bir_program *program, const bir_instr *instr, const bir_operand *out) {
    const bir_attrs *attrs = bir_attrs_of(program, instr);
    const bir_operand *data = bir_ins(program, instr);
    if (instr->in_count == 0 || attrs->is_transpose)
        return 0;
    if (bir_class_of(instr) == BIR_IS_MATMUL)
        return (double)bir_pattern_of(program, data)->partitions;
    if (attrs->is_tensor_tensor_scan || instr->opcode == BIR_OP_TENSOR_SCALAR_CACHE)
        return (double)bir_pattern_of(program, data)->elements;
    bool is_function = instr->opcode == BIR_OP_RECIPROCAL || instr->opcode == BIR_OP_EXPONENTIAL ||
                       instr->opcode == BIR_OP_BN_STATS || instr->opcode == BIR_OP_DROPOUT ||
                       instr->opcode == BIR_OP_BN_STATS_AGGREGATE ||
                       instr->opcode == BIR_OP_ACTIVATION;
    if (is_function || alu_rounds(attrs->op0) || alu_rounds(attrs->op1) ||
        alu_rounds(attrs->reduce_op))
        return fmax(elements_of(program, data) / elements_of(program, out), 1);
    return 0;
}

typedef struct slice_span {
    int64_t first, end;             /* those that an access touches */
    int64_t first_whole, end_whole; /* and those that it covers */
} slice_span;

static slice_span span_of(const bir_program *program, const bir_operand *access) {
    bir_region region;
    bir_locate_or_whole(program, access, &region);
    int64_t bytes = MAX((int64_t)bir_row_bytes(bir_tensor_of(program, access)), 1);
    int64_t low = region.low_byte * SLICES, high = region.high_byte * SLICES;
    return (slice_span){low / bytes, ceil_div(high, bytes), ceil_div(low, bytes), high / bytes};
}

static double variance_in(const bir_program *program, slice_variances *tensors,
                          const bir_operand *access) {
    float most = 0;
    slice_span span = span_of(program, access);
    for (int64_t slice = span.first; slice < span.end; slice++)
        most = MAX(most, tensors[access->tensor][slice]);
    return most;
}

static void note_roundoff(check_rounding *rounding, uint32_t instr, bir_dtype dtype) {
    if (check_unit_roundoff(dtype) > rounding->coarsest) {
        rounding->coarsest = check_unit_roundoff(dtype);
        rounding->coarsest_instr = instr;
        rounding->coarsest_dtype = dtype;
    }
}

static void follow(const bir_program *program, uint32_t id, slice_variances *tensors,
                   check_rounding *rounding) {
    const bir_instr *instr = &program->instrs.items[id];
    double inherited = 0, finest = 1;
    for (uint32_t i = bir_reads_output(program, instr) ? 0 : instr->out_count;
         i < bir_operand_count(instr); i++) {
        const bir_operand *in = bir_outs(program, instr) + i;
        if (in->kind != BIR_ACCESS)
            continue;
        inherited = fmax(inherited, variance_in(program, tensors, in));
        if (!bir_dtype_is_integer(in->dtype) || bir_dtypes[in->dtype].bytes > 1)
            finest = fmin(finest, check_unit_roundoff(in->dtype));
        if (in->dtype == BIR_FLOAT32R && bir_class_of(instr) == BIR_IS_MATMUL) {
            inherited = fmax(inherited, 2 * check_rounding_variance(0, BIR_FLOAT32R));
            note_roundoff(rounding, id, BIR_FLOAT32R);
        }
    }
    for (uint32_t i = 0; i < instr->out_count; i++) {
        const bir_operand *out = bir_outs(program, instr) + i;
        if (out->kind != BIR_ACCESS)
            continue;
        double steps = steps_of(program, instr, out), variance = inherited;
        if (steps > 0 || check_unit_roundoff(out->dtype) > finest) {
            variance += check_rounding_variance(steps, out->dtype);
            note_roundoff(rounding, id, out->dtype);
        }
        slice_span span = span_of(program, out);
        float *slices = tensors[out->tensor];
        bool is_in_hbm = bir_is_in(program, out, BIR_DRAM); /* where the spans interleave */
        for (int64_t slice = span.first; slice < span.end; slice++) {
            bool is_replaced = !is_in_hbm && slice >= span.first_whole && slice < span.end_whole;
            slices[slice] = is_replaced ? (float)variance : MAX(slices[slice], (float)variance);
        }
    }
}

bool check_rounding_of(const bir_program *program, check_rounding *rounding, trn_error *error) {
    *rounding = (check_rounding){.coarsest = check_unit_roundoff(BIR_FLOAT32)};
    slice_variances *tensors = calloc(program->tensors.count + 1, sizeof *tensors);
    bool ok = tensors != NULL;
    for (uint32_t id = 0; ok && id < program->instrs.count; id++)
        follow(program, id, tensors, rounding);
    for (size_t id = 0; ok && id < program->tensors.count; id++) {
        uint32_t place = program->tensors.items[id].output;
        ok = VEC_RESIZE(&rounding->variances, MAX(rounding->variances.count, place));
        for (int slice = 0; ok && place && slice < SLICES; slice++)
            rounding->variances.items[place - 1] =
                fmax(rounding->variances.items[place - 1], tensors[id][slice]);
    }
    free(tensors);
    return ok || error_no_memory(error);
}
