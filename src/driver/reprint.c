#include "driver/reprint.h"

#include "bir/describe.h"
#include "emit/nki.h"
#include "kernel/trace.h"

enum { MOST_STATEMENTS = 100000 };

static void tell_of(const compilation *job, const bir_program *loops,
                    const kernel_unrolled_loops *unrolled) {
    VEC_FOREACH (loop, unrolled)
        log_message(job->settings->options, TRN_LOG_DETAIL, "%s: kernel.py has this loop %s: %s",
                    bir_source_place(loops, loop->source).text,
                    loop->is_peeled ? "with an end written apart" : "unrolled", loop->reason);
}

bool reprint_kernel(compilation *job, reprint_rewriter *rewrite, trn_error *error) {
    kernel_unrolled_loops unrolled = {0};
    bir_program *loops = kernel_trace_loops(job->input, &job->call, job->chip, &unrolled, error);
    if (loops)
        tell_of(job, loops, &unrolled);
    bool ok =
        loops &&
        (loops->instrs.count <= MOST_STATEMENTS ||
         error_set(error, "its loops do not roll up, and it would have over 100,000 statements")) &&
        rewrite(job, loops, error) && emit_nki(loops, job->input, &job->kernel_source, error);
    VEC_FREE(&unrolled);
    bir_program_free(loops);
    return ok;
}
