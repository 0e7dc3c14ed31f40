/* Runs the analyses, and words what they find. */
#include "check/check.h"

#include "bir/describe.h"

static bool is_written(const bir_program *program, uint32_t tensor) {
    VEC_FOREACH (instr, &program->instrs) {
        for (uint32_t i = 0; i < instr->out_count; i++) {
            if (bir_outs(program, instr)[i].tensor == tensor)
                return true;
        }
    }
    return false;
}

bool check_program(const bir_program *program, check_problems *problems, check_coverage *coverage,
                   trn_error *error) {
    coverage->is_known = false;
    for (uint32_t id = 0; id < program->tensors.count; id++) {
        const bir_tensor *tensor = &program->tensors.items[id];
        if (tensor->output && !tensor->input && !tensor->contents && !is_written(program, id))
            check_add(problems, CHECK_UNFILLED_OUTPUT, NULL,
                      bir_source_place(program, tensor->source).text, "nothing writes '%s'",
                      bir_string(program, tensor->name));
    }
    return !problems->failed || error_no_memory(error);
}

void check_coverage_free(check_coverage *coverage) {
    VEC_FREE(&coverage->parameters);
    VEC_FREE(&coverage->results);
}

bool check_results_are_sound(const check_problems *problems, trn_error *error) {
    VEC_FOREACH (problem, &problems->list) {
        if (problem->kind != CHECK_RULE)
            return error_set(error, "%s%s%s: %s", problem->where, *problem->where ? ": " : "",
                             check_kind_names[problem->kind], problem->message);
    }
    return true;
}
