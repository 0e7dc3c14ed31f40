/* Checks that a program can be run, and runs it. */
#include "bir/describe.h"
#include "bir/interpret/semantics.h"
#include "bir/interpret/shards.h"
#include "bir/interpret/steps.h"
#include "bir/region.h"
#include "bir/verify/checks.h"

static bool check_instr(const bir_program *program, const bir_instr *instr, trn_error *error) {
    if (instr->opcode == BIR_OP_DECLARE)
        return true;
    if (!bir_check_operands(program, instr, error) || !bir_check_bounds(program, instr, error))
        return false;
    if (!semantics_of(instr->opcode))
        return error_set(error, "trntune cannot compute the values of this opcode");
    if (bir_attrs_of(program, instr)->is_inexact)
        return error_set(error, "one of its fields has a value that trntune does not know");
    for (uint32_t i = 0; i < bir_operand_count(instr); i++) {
        const bir_operand *operand = bir_outs(program, instr) + i;
        if (operand->kind != BIR_ACCESS)
            continue;
        const bir_tensor *tensor = bir_tensor_of(program, operand);
        if (tensor->allocated && (tensor->space == BIR_SBUF || tensor->space == BIR_PSUM) &&
            !bir_is_placed(program->target, tensor))
            return error_set(error, "'%s' lies outside the chip's memory",
                             bir_string(program, tensor->name));
    }
    return true;
}

static bool check_runnable(const bir_program *program, trn_error *error) {
    if (!bir_check_whole(program, error))
        return false;
    VEC_FOREACH (function, &program->functions) {
        if (function->core >= MEMORY_MOST_CORES)
            return error_set(error, "at most %d cores can be run", MEMORY_MOST_CORES);
    }
    for (uint32_t id = 0; id < program->instrs.count; id++) {
        const bir_instr *instr = &program->instrs.items[id];
        if (!check_instr(program, instr, error))
            return error_prefix(error, "%s", bir_instr_place(program, id).text);
    }
    return true;
}

bool bir_interpret(const bir_program *program, const bir_run *run, bir_results *results,
                   trn_error *error) {
    *results = (bir_results){0};
    shards dealt = {0};
    bir_run of_ranks = *run;
    bool ok = check_runnable(program, error) && shards_deal(program, run, &dealt, error);
    of_ranks.inputs = dealt.inputs.items;
    ok = ok && run_once(program, &of_ranks, (watch){.shown = run->shown}, results, error) &&
         diagnose(program, &of_ranks, results, error) &&
         shards_join(program, &dealt, results, error);
    shards_free(&dealt);
    if (!ok)
        bir_results_free(results);
    return ok;
}

static int compare_branches(const void *left, const void *right) {
    const bir_branch *a = left, *b = right;
    return (a->instr > b->instr) - (a->instr < b->instr);
}

bool bir_find_branches(const bir_program *program, const bir_run *run, bir_branches *branches,
                       trn_error *error) {
    if (!bir_has_branches(program))
        return true;
    shards dealt = {0};
    bool ok = check_runnable(program, error) && shards_deal(program, run, &dealt, error);
    bir_run no_results = *run;
    no_results.inputs = dealt.inputs.items;
    no_results.sample = &(bir_sample){0};
    bir_results results = {0};
    ok = ok && run_once(program, &no_results, (watch){.branches = branches}, &results, error);
    shards_free(&dealt);
    bir_results_free(&results);
    if (branches->count > 1)
        qsort(branches->items, branches->count, sizeof *branches->items, compare_branches);
    return ok;
}
