/* The rules of the tensor engine. */
#include "check/rules/judge.h"

#include <inttypes.h>

static void judge_memories(rule_judge *judge) {
    if (!bir_is_in(judge->program, judge->outs, BIR_PSUM))
        rule_broken(judge, RULE_matmul_memory,
                    "the tensor engine writes only to PSUM, and '%s' is not there",
                    judge_name(judge, judge->outs));
    for (uint32_t i = 0; i < judge->instr->in_count; i++) {
        if (!bir_is_in(judge->program, &judge->ins[i], BIR_SBUF))
            rule_broken(judge, RULE_matmul_memory,
                        "the tensor engine reads only SBUF, and '%s' is not there",
                        judge_name(judge, &judge->ins[i]));
    }
}

static void judge_sizes(rule_judge *judge) {
    const uint8_t *tile = judge->attrs->tile_size;
    const bir_pattern *result = judge_pattern(judge, judge->outs);
    int64_t rows = judge_pattern(judge, judge->ins)->partitions;
    int most_rows = tile[0] ? tile[0] : TARGET_PE_ROWS;
    int most_columns = tile[1] ? tile[1] : TARGET_PE_COLUMNS;
    if (rows > most_rows || result->partitions > most_columns)
        rule_broken(judge, RULE_matmul_size,
                    "the stationary tile is [%" PRId64 ", %" PRId64 "], over [%d, %d]", rows,
                    result->partitions, most_rows, most_columns);
    int64_t most = (int64_t)judge->chip->matmul_moving_limit * (int64_t)sizeof(float) /
                   bir_dtypes[judge->outs->dtype].bytes;
    if (result->elements > most)
        rule_broken(judge, RULE_matmul_size,
                    "the result has %" PRId64 " free elements; on %s the limit is %" PRId64,
                    result->elements, judge->chip->name, most);
    if (most_rows < TARGET_PE_ROWS / 2 || most_columns < TARGET_PE_COLUMNS / 2)
        rule_broken(judge, RULE_matmul_quarter_tiles, "%s has no tile_size of (%d, %d)",
                    judge->chip->name, most_rows, most_columns);
    if (judge->instr->opcode == BIR_OP_MATMULT_MX &&
        (rows % TARGET_PARTITION_QUADRANT || result->partitions % 2))
        rule_broken(judge, RULE_microscaling_shapes,
                    "nc_matmul_mx cannot take a stationary tile of [%" PRId64 ", %" PRId64 "]",
                    rows, result->partitions);
}

static void judge_transpose(rule_judge *judge) {
    const bir_operand *result = judge->outs, *data = judge->ins;
    if (result->dtype != BIR_FLOAT32)
        rule_broken(judge, RULE_transpose_result_type,
                    "the tensor engine of %s writes only float32, and this transpose writes %s",
                    judge->chip->name, judge_type(result));
    if (judge->chip->core > CORE_V2 && result->dtype != data->dtype)
        rule_broken(judge, RULE_transpose_keeps_type, "a transpose cannot turn %s into %s",
                    judge_type(data), judge_type(result));
}

static bool is_single(const bir_operand *operand) {
    return operand->dtype == BIR_FLOAT32 || operand->dtype == BIR_FLOAT32R;
}

static void judge_inputs(rule_judge *judge, const bir_operand *moving,
                         const bir_operand *stationary) {
    bool is_ocp = moving->dtype == BIR_FLOAT8_E4M3FN || stationary->dtype == BIR_FLOAT8_E4M3FN;
    bool is_older = moving->dtype == BIR_FLOAT8_E4 || stationary->dtype == BIR_FLOAT8_E4;
    if (is_single(moving) != is_single(stationary))
        rule_broken(judge, RULE_matmul_mixed_types, "a matmul cannot mix %s with %s",
                    judge_type(stationary), judge_type(moving));
    if (bir_dtype_is_integer(moving->dtype) || bir_dtype_is_integer(stationary->dtype) ||
        (is_ocp && is_older && judge->chip->core >= CORE_V4))
        rule_broken(judge, RULE_matmul_input_type, "the tensor engine cannot multiply %s by %s",
                    judge_type(stationary), judge_type(moving));
    if (is_ocp)
        rule_broken(judge, RULE_ocp_float8, "%s cannot multiply float8_e4m3fn", judge->chip->name);
}

static void judge_double_row(rule_judge *judge, const bir_operand *moving,
                             const bir_operand *stationary) {
    if (!judge->chip->double_row)
        rule_broken(judge, RULE_newer_chip,
                    "the double_row mode needs trn2 or later, and the target is %s",
                    judge->chip->name);
    if (bir_dtypes[moving->dtype].bytes != 1 || bir_dtypes[stationary->dtype].bytes != 1)
        rule_broken(judge, RULE_double_row, "double_row takes 8-bit inputs, not %s and %s",
                    judge_type(stationary), judge_type(moving));
    if (judge->attrs->tile_size[1] % TARGET_PE_COLUMNS)
        rule_broken(judge, RULE_double_row, "double_row cannot be tiled by columns");
}

void judge_matmul(rule_judge *judge) {
    if (!judge->instr->out_count || !judge_tile(judge, 0))
        return;
    judge_memories(judge);
    judge_sizes(judge);
    if (judge->attrs->is_transpose) {
        judge_transpose(judge);
        return;
    }
    bir_dtype result = judge->outs->dtype;
    if (result != BIR_FLOAT32 && !(result == BIR_BFLOAT16 && judge->chip->bf16_psum))
        rule_broken(judge, RULE_matmul_result_type, "a matmul on %s cannot write %s",
                    judge->chip->name, judge_type(judge->outs));
    const bir_operand *stationary = judge_tile(judge, 1);
    if (stationary)
        judge_inputs(judge, judge->ins, stationary);
    if (stationary && judge->attrs->perf_mode == BIR_PERF_DOUBLE_ROW)
        judge_double_row(judge, judge->ins, stationary);
}
