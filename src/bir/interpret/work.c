/* The weights come from profiles of bench/interpreter, and need only be roughly right. */
#include "bir/interpret/work.h"

#include "base/numeric.h"
#include "bir/interpret/semantics.h"

enum {
    PER_INSTRUCTION = 60000,
    PER_MOVED_ELEMENT = 12,
    PER_COMPUTED_ELEMENT = 40,
    PER_ACTIVATED_ELEMENT = 80,
    LEAST_MATMUL_COLUMNS = 16
};

static double elements_of(const bir_program *program, const bir_operand *operand, window part) {
    const bir_pattern *pattern = bir_pattern_of(program, operand);
    int64_t columns = part.columns ? MIN(part.columns, pattern->elements) : pattern->elements;
    return (double)(part.rows ? part.rows : pattern->partitions) * (double)columns;
}

static double matmul_work(const bir_program *program, const bir_instr *instr, window part) {
    const bir_pattern *shape = bir_pattern_of(program, bir_outs(program, instr));
    double depth = elements_of(program, bir_ins(program, instr), (window){0}) /
                   (double)MAX(shape->elements, 1);
    double rows = (double)(part.rows ? part.rows : shape->partitions);
    double columns =
        (double)MAX(part.columns ? part.columns : shape->elements, LEAST_MATMUL_COLUMNS);
    return 2 * depth * rows * columns + PER_MOVED_ELEMENT * depth * (rows + columns);
}

static double work_of(const bir_program *program, const bir_instr *instr, window part) {
    if (bir_class_of(instr) == BIR_IS_CONTROL || instr->out_count == 0)
        return 0;
    if (bir_class_of(instr) == BIR_IS_MATMUL && instr->in_count > 1)
        return PER_INSTRUCTION + matmul_work(program, instr, part);
    double elements = 0;
    for (uint32_t i = 0; i < bir_operand_count(instr); i++)
        elements += elements_of(program, bir_outs(program, instr) + i, part);
    bool activates = instr->opcode == BIR_OP_ACTIVATION || instr->opcode == BIR_OP_EXPONENTIAL;
    bool moves = bir_class_of(instr) == BIR_IS_DMA && !semantics_transposes(program, instr);
    return PER_INSTRUCTION + elements * (activates ? PER_ACTIVATED_ELEMENT
                                         : moves   ? PER_MOVED_ELEMENT
                                                   : PER_COMPUTED_ELEMENT);
}

double work_of_run(const bir_program *program, const need *needs) {
    double work = 0;
    for (size_t id = 0; id < program->instrs.count; id++) {
        if (!needs || needs[id].is_needed)
            work += work_of(program, &program->instrs.items[id],
                            needs ? needs[id].window : (window){0});
    }
    return work;
}

bool bir_sample_work(const bir_program *program, const bir_sample *sample, double *work,
                     trn_error *error) {
    demand *wanted = sample ? demand_open(program, false) : NULL;
    const need *needs = wanted ? demand_trace(wanted, sample) : NULL;
    *work = work_of_run(program, needs);
    bool ok = !sample || needs || error_no_memory(error);
    demand_close(wanted);
    return ok;
}
