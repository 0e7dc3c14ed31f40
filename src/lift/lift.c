#include "lift/lift.h"

#include "lift/arrays.h"
#include "lift/execute.h"
#include "loop/unroll.h"

/* The lifter belongs to the caller, since a jump leaves this function's own variables unknown. */
static graph *lift_or_escape(lifter *l, lift_contents *tensors, jmp_buf *no_memory) {
    if (setjmp(l->context.escape))
        return NULL;
    if (setjmp(*no_memory))
        lift_fail(l, "out of memory");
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
    jmp_buf no_memory;
    lifter l = {.context = {.file = "the kernel", .error = error},
                .program = flat,
                .working.escape = &no_memory};
    graph *made =
        tensors || error_no_memory(error) ? lift_or_escape(&l, tensors, &no_memory) : NULL;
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
