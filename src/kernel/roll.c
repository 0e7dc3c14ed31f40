#include "kernel/roll.h"

#include "bir/branch.h"
#include "bir/build.h"
#include "kernel/roll/proof.h"
#include "kernel/roll/signature.h"
#include "kernel/roll/write.h"
#include "loop/unroll.h"

typedef struct roller {
    roll_trace trace;
    bir_program *rolled;
    scratch_arena lasting, attempt, working;
} roller;

/* Only a run with inputs needs to tell the entries into a run-time loop apart. */
static void forget_entries(bir_program *trace) {
    VEC_FOREACH (instr, &trace->instrs) {
        if (bir_is_branch(trace, instr)) {
            bir_attrs attrs = *bir_attrs_of(trace, instr);
            attrs.number = 0;
            instr->attrs = bir_add_attrs(trace, &attrs);
        }
    }
}

static bool attempt(roller *r) {
    const bir_program *trace = r->trace.program;
    scratch_clear(&r->attempt);
    r->trace.has_refusals = false;
    roll_body **functions = SCRATCH_NEW(&r->attempt, roll_body *, trace->functions.count);
    for (uint32_t block = 0; block < trace->functions.count; block++)
        functions[block] = roll_align(&r->attempt, &r->trace, block);
    if (r->trace.has_refusals)
        return false;
    bir_program_free(r->rolled);
    if (!(r->rolled = bir_program_derive(trace)))
        guard_no_memory(r->attempt.guard);
    roll_write(&r->attempt, &r->working, &r->trace, functions, r->rolled);
    return !r->trace.has_refusals;
}

static bool list_unrolled(roller *r, kernel_unrolled_loops *unrolled) {
    const bir_program *trace = r->trace.program;
    bool *is_listed = SCRATCH_NEW(&r->lasting, bool, intern_count(&trace->sources));
    for (size_t at = 0; at < trace->instrs.count; at++) {
        const roll_run *run = r->trace.runs[at];
        if (!run || !run->reason || is_listed[run->source])
            continue;
        is_listed[run->source] = true;
        kernel_unrolled_loop loop = {run->source, run->reason, run->peeling != ROLL_PEEL_ALL};
        if (!VEC_PUSH(unrolled, loop))
            return false;
    }
    return true;
}

/* Each failed attempt peels some loop further, so they come to an end. False if memory runs out. */
static bool roll_guarded(roller *r, kernel_unrolled_loops *unrolled) {
    if (GUARD_TRIPPED(r->lasting.guard))
        return false;
    r->trace.runs = roll_find_runs(&r->lasting, r->trace.program);
    r->trace.signatures = roll_find_signatures(&r->lasting, r->trace.program);
    while (!attempt(r))
        continue;
    return !unrolled || list_unrolled(r, unrolled);
}

bool kernel_roll(bir_program **program, kernel_unrolled_loops *unrolled, trn_error *error) {
    if (!loop_unroll(program, error))
        return false;
    forget_entries(*program);
    error_guard guard = {.error = error};
    roller r = {.trace.program = *program};
    r.lasting.guard = r.attempt.guard = r.working.guard = &guard;
    bool ok = bir_built(*program, error) && (roll_guarded(&r, unrolled) || error_no_memory(error));
    scratch_free(&r.lasting);
    scratch_free(&r.attempt);
    scratch_free(&r.working);
    ok = ok && bir_built(r.rolled, error) && roll_prove(*program, r.rolled, error);
    bir_program_free(ok ? *program : r.rolled);
    if (ok)
        *program = r.rolled;
    return ok;
}
