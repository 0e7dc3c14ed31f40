#include "lift/lift.h"

#include "lift/arrays.h"
#include "lift/execute.h"
#include "loop/unroll.h"

static graph *lift_guarded(lifter *l, lift_contents *tensors) {
    if (GUARD_TRIPPED(&l->context.guard))
        return NULL;
    lift_execute(l, tensors);
    return lift_build_graph(l, tensors);
}

graph *lift_graph(const bir_program *loops, trn_error *error) {
    bir_program *flat = bir_program_clone(loops);
    if (!(flat || error_no_memory(error)) || !loop_unroll(&flat, error)) {
        bir_program_free(flat);
        return NULL;
    }
    size_t count = flat->tensors.count + LIFT_OTHER_HOLDERS;
    lift_contents *tensors = calloc(count, sizeof *tensors);
    lifter l = {.context = {.file = "the kernel", .guard.error = error}, .program = flat};
    l.working.guard = &l.context.guard;
    graph *made = tensors || error_no_memory(error) ? lift_guarded(&l, tensors) : NULL;
    for (size_t i = 0; tensors && i < count; i++)
        lift_clear(&tensors[i]);
    free(tensors);
    lift_forget(&l);
    VEC_FREE(&l.dropped);
    VEC_FREE(&l.term_sources);
    intern_free(&l.terms);
    scratch_free(&l.working);
    graph_context_free(&l.context);
    bir_program_free(flat);
    return made;
}
