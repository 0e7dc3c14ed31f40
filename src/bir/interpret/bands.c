/* Tells from an instruction's operands how far it can be cut. */
#include "bir/interpret/window.h"

#include "bir/interpret/semantics.h"
#include "bir/region.h"

/* Whether no two steps of the first dim share an element. */
static bool rows_are_apart(const bir_pattern *pattern) {
    int64_t span = 0;
    for (size_t i = 1; i < pattern->rank; i++)
        span += llabs(pattern->dims[i].step) * (pattern->dims[i].count - 1);
    return llabs(pattern->dims[0].step) > span;
}

/* Row i of an output must meet only row i of the other operands. So tiles all lie on the same
 * partitions, and an output in DRAM is the only operand there. */
bool window_has_bands(const bir_program *program, const bir_instr *instr) {
    if (!semantics_by_rows(program, instr) || instr->index_count || !instr->out_count)
        return false;
    const bir_operand *operands = bir_outs(program, instr);
    int64_t rows = bir_pattern_of(program, operands)->partitions, first_row = -1;
    size_t in_dram = 0, written_in_dram = 0;
    for (uint32_t i = 0; i < bir_operand_count(instr); i++) {
        if (operands[i].kind != BIR_ACCESS)
            continue;
        const bir_pattern *pattern = bir_pattern_of(program, &operands[i]);
        const bir_tensor *tensor = bir_tensor_of(program, &operands[i]);
        bool is_output = i < instr->out_count;
        if (pattern->partitions != rows || (is_output && !rows_are_apart(pattern)))
            return false;
        if (tensor->space == BIR_DRAM) {
            in_dram++;
            written_in_dram += is_output;
            continue;
        }
        bir_region region;
        bir_locate(program, &operands[i], &region);
        int64_t row = region.row + (tensor->allocated ? tensor->base_partition : 0);
        if (region.row_step != 1 || (first_row >= 0 && row != first_row))
            return false;
        first_row = row;
    }
    return rows > 1 && rows <= TARGET_PARTITIONS && (written_in_dram == 0 || in_dram == 1);
}

/* Whether each operand is a scalar, or has the output's columns in a row. */
static bool columns_lie_in_a_row(const bir_program *program, const bir_instr *instr) {
    const bir_operand *operands = bir_outs(program, instr);
    int64_t columns = bir_pattern_of(program, operands)->elements;
    for (uint32_t i = 0; i < bir_operand_count(instr); i++) {
        const bir_pattern *pattern = bir_pattern_of(program, &operands[i]);
        if (bir_dtypes[operands[i].dtype].class == BIR_CLASS_PACKED ||
            (pattern->elements > 1 && pattern->run != columns))
            return false;
    }
    return columns > 1;
}

window window_around(const bir_program *program, const bir_instr *instr, window wanted) {
    if (semantics_multiplies(instr))
        return wanted;
    if (!window_has_bands(program, instr))
        return (window){0};
    if (!semantics_by_columns(program, instr) || !columns_lie_in_a_row(program, instr))
        wanted.first_column = wanted.columns = 0;
    return wanted;
}
