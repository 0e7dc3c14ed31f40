/* Notices a kernel that cannot have filled its results. Loops over `size // TILE` do that for a
 * TILE that does not divide the size, and a search would take it for a fast choice. */
#include "kernel/results.h"

#include "bir/expr.h"

/* A builder's loops run from 0 to a constant. */
static double times_run(const bir_program *program, const bir_instr *instr) {
    double times = 1;
    for (const bir_block *block = &program->blocks.items[instr->block]; block->owner != BIR_NONE;
         block = bir_block_of(program, block->owner))
        times *= (double)bir_expr_evaluate(program, block->upper, NULL);
    return times;
}

static void count_bytes_written(const bir_program *program, double *bytes) {
    VEC_FOREACH (instr, &program->instrs) {
        for (uint32_t i = 0; i < instr->out_count; i++) {
            const bir_operand *out = bir_outs(program, instr) + i;
            if (!bir_tensor_of(program, out)->output)
                continue;
            const bir_pattern *pattern = bir_pattern_of(program, out);
            bytes[out->tensor] += times_run(program, instr) * (double)pattern->partitions *
                                  (double)pattern->elements * bir_dtypes[out->dtype].bytes;
        }
    }
}

bool kernel_fills_results(const bir_program *program, trn_error *error) {
    double *bytes = calloc(program->tensors.count + 1, sizeof *bytes);
    if (!bytes)
        return error_no_memory(error);
    count_bytes_written(program, bytes);
    bool ok = true;
    for (size_t i = 0; ok && i < program->tensors.count; i++) {
        const bir_tensor *tensor = &program->tensors.items[i];
        double size = (double)tensor->partition_bytes;
        if (tensor->output && !tensor->input && !tensor->contents && bytes[i] < size)
            ok = error_set(error, "the kernel writes %.0f of the %.0f bytes of its result '%s'",
                           bytes[i], size, bir_string(program, tensor->name));
    }
    free(bytes);
    return ok;
}

bool kernel_check_results(const bir_program *program, const trn_options *options,
                          trn_error *error) {
    if (option_given(options, KERNEL_WHOLE_RESULTS))
        return kernel_fills_results(program, error);
    trn_error gap;
    if (!kernel_fills_results(program, &gap))
        log_message(options, TRN_LOG_WARNING, "%s", gap.message);
    return true;
}
