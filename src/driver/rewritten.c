#include "driver/rewritten.h"

#include "base/output.h"
#include "base/path.h"
#include "bir/build.h"
#include "driver/lift.h"
#include "emit/nki.h"
#include "kernel/trace.h"
#include "rewrite/plan.h"

#include <inttypes.h>

bool rewritten_take_plan(kernel_settings *call, buffer *plan, trn_error *error) {
    static const char prefix[] = REWRITTEN_PLAN_PARAMETER "=";
    words others = {0};
    VEC_FOREACH (parameter, &call->parameters) {
        if (strncmp(*parameter, prefix, strlen(prefix)) != 0)
            words_add(&others, *parameter);
        else if (strcmp(*parameter + strlen(prefix), REWRITTEN_NO_PLAN) != 0)
            buffer_add(plan, *parameter + strlen(prefix));
    }
    words_free(&call->parameters);
    call->parameters = others;
    return (!others.failed && !plan->failed) || error_no_memory(error);
}

bir_program *rewritten_start(const bir_program *loops, const cost_oracle *oracle, bool is_lifted,
                             trn_error *error) {
    if (!is_lifted)
        return rewrite_enter(loops, error);
    bir_program *lifted = lift_kernel(loops, oracle, error);
    bir_program *normal = lifted ? rewrite_enter(lifted, error) : NULL;
    bir_program_free(lifted);
    return normal;
}

static void add_argument(const bir_program *program, const bir_tensor *tensor, words *arguments) {
    size_t rank;
    const int64_t *sizes = bir_list(program, tensor->shape, &rank);
    buffer text = {0};
    buffer_format(&text, "%s[%s", bir_dtypes[tensor->dtype].short_name, rank ? "" : "1");
    for (size_t axis = 0; axis < rank; axis++)
        buffer_format(&text, "%s%" PRId64, axis ? "," : "", sizes[axis]);
    words_format(arguments, "%s]", buffer_text(&text));
    arguments->failed |= text.failed;
    buffer_free(&text);
}

static const bir_tensor *input_at(const bir_program *program, size_t place) {
    VEC_FOREACH (tensor, &program->tensors) {
        if (tensor->input == place)
            return tensor;
    }
    return NULL;
}

bool rewritten_call(const bir_program *program, kernel_settings *call, trn_error *error) {
    *call = (kernel_settings){0};
    const bir_tensor *input;
    for (size_t place = 1; (input = input_at(program, place)); place++)
        add_argument(program, input, &call->arguments);
    uint32_t cores = 1;
    VEC_FOREACH (function, &program->functions)
        cores = MAX(cores, function->core + 1);
    if (cores > 1)
        words_format(&call->grid, "%" PRIu32, cores);
    return (!call->arguments.failed && !call->grid.failed) || error_no_memory(error);
}

static uint32_t in_file(bir_program *program, uint32_t id, uint32_t file) {
    bir_source source = *bir_source_at(program, id);
    source.file = file;
    source.caller = source.caller ? in_file(program, source.caller, file) : 0;
    return id ? bir_add_source(program, source) : 0;
}

static bool name_sources(bir_program *program, const char *folder, trn_error *error) {
    path_buffer path;
    if (!path_join(&path, folder, REWRITTEN_FILE, error))
        return false;
    uint32_t file = bir_add_string(program, path.text), last = 0, renamed = 0;
    VEC_FOREACH (instr, &program->instrs) {
        if (instr->source != last)
            renamed = in_file(program, last = instr->source, file);
        instr->source = renamed;
    }
    VEC_FOREACH (tensor, &program->tensors)
        tensor->source = in_file(program, tensor->source, file);
    return bir_built(program, error);
}

static bool trace_text(const rewritten_request *request, const bir_program *printed,
                       rewritten_kernel *kernel, trn_error *error) {
    path_buffer folder, file, reference;
    if (!folder_make_temporary(&folder, NULL, error))
        return false;
    kernel_settings call;
    bool ok = rewritten_call(printed, &call, error);
    call.disables_dge = request->call->disables_dge;
    ok = ok && path_join(&file, folder.text, REWRITTEN_FILE, error) &&
         path_format(&reference, error, "%s::kernel", file.text) &&
         output_write_file(file.text, kernel->text.data, kernel->text.size, error) &&
         (kernel->traced = kernel_trace(reference.text, &call, printed->target, error)) &&
         name_sources(kernel->traced, request->folder, error);
    kernel_settings_free(&call);
    (void)folder_remove(folder.text, NULL);
    return ok;
}

bool rewritten_make(const rewritten_request *request, const char *plan, rewritten_kernel *kernel,
                    trn_error *error) {
    *kernel = (rewritten_kernel){0};
    rewrite_plan steps;
    bir_program *start = NULL, *printed = NULL;
    bool ok = rewrite_plan_read(plan, &steps, error) &&
              (start = rewritten_start(request->loops, request->oracle, steps.is_lifted, error)) &&
              (printed = rewrite_follow(start, &steps, error)) &&
              emit_nki(printed, request->reference, &kernel->text, error) &&
              trace_text(request, printed, kernel, error);
    bir_program_free(start);
    bir_program_free(printed);
    return ok;
}

void rewritten_free(rewritten_kernel *kernel) {
    buffer_free(&kernel->text);
    bir_program_free(kernel->traced);
    kernel->traced = NULL;
}
