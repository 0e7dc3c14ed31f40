/* Turns a run's faults into problems. */
#include "check/faults.h"

void check_add_faults(const bir_program *program, const bir_results *results,
                      check_problems *problems) {
    VEC_FOREACH (fault, &results->faults) {
        if (fault->kind != BIR_FAULT_RANGE && fault->kind != BIR_FAULT_INDEX)
            continue;
        check_add(problems, CHECK_OUT_OF_RANGE, fault->kind == BIR_FAULT_RANGE ? "range" : "index",
                  bir_source_place(program, program->instrs.items[fault->instr].source).text, "%s",
                  bir_fault_text(program, fault).text);
    }
}
