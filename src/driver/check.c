/* The `check` command. */
#include "trntune/check.h"

#include "base/json_build.h"
#include "base/path.h"
#include "driver/program.h"
#include "driver/verdict.h"
#include "kernel/reference.h"
#include "kernel/trace.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

/* A larger graph is checked a loop nest at a time. */
#define WHOLE_GRAPH_WORK 5e11

static json_t *finite_or_null(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *describe(const verdict *v, bool has_values) {
    json_t *outputs = json_array();
    VEC_FOREACH (output, &v->outcome.outputs)
        json_append(&outputs, json_pack("{s:o, s:o, s:f}", "relative_l2",
                                        finite_or_null(output->distance.relative_l2), "max_error",
                                        finite_or_null(output->distance.max_error), "tolerance",
                                        output->allowed));
    buffer checked = {0};
    if (has_values)
        verdict_describe(v, &checked);
    json_t *result = json_pack("{s:b, s:s, s:o, s:o, s:o}", "ok", v->problems.list.count == 0,
                               "target", v->program->target->name, "problems",
                               check_problems_json(&v->problems), "outputs", outputs, "checked",
                               has_values ? json_text(buffer_text(&checked)) : json_null());
    buffer_free(&checked);
    return result;
}

static char *check(const trn_check_request *request, const check_settings *settings,
                   trn_error *error) {
    const trn_program *program = request->program, *other = request->against;
    bool has_reference = other || request->reference;
    verdict v = {.program = program->bir,
                 .other = other ? other->bir : NULL,
                 .origin = program,
                 .other_origin = other,
                 .other_name = other ? other->input : NULL,
                 .function = request->reference,
                 .context = request->context,
                 .meaning = has_reference ? NULL : program->graph};
    v.work = v.meaning ? WHOLE_GRAPH_WORK : 0;
    /* What nothing wrote has no value, so all that a run could add is the NaN that stands for it.
     * But the problems of a kernel with run-time loops are those that it has on the user's inputs.
     */
    bool waits = settings->inputs.count > 0 && bir_has_branches(program->bir);
    bool has_values = waits || check_results_are_sound(&program->problems, NULL);
    if (!waits)
        check_add_all(&v.problems, &program->problems);
    bool ok = (!other || bir_has_branches(other->bir) ||
               check_results_are_sound(&other->problems, error) ||
               error_prefix(error, "--against %s", other->input)) &&
              (!has_values || verdict_reach(&v, settings, error) ||
               error_prefix(error, "%s", program->input));
    char *text = ok ? json_result(describe(&v, has_values), error) : NULL;
    verdict_free(&v);
    return text;
}

char *trn_check_program(const trn_check_request *request, const trn_options *options,
                        trn_error *error) {
    check_settings settings;
    bool ok = check_settings_read(options, &settings, error) &&
              (!request->against || !request->reference ||
               error_usage(error, "give a reference or another program, and not both"));
    char *text = ok ? check(request, &settings, error) : NULL;
    check_settings_free(&settings);
    return text;
}

static bool is_same_input(const char *a, const char *b) {
    path_buffer first, second;
    return path_absolute(&first, a, NULL) && path_absolute(&second, b, NULL) &&
           strcmp(first.text, second.text) == 0;
}

/* The other input is compiled without the design. It is offered each --param, unless it is the
 * same kernel, which would then be compared with itself. */
static trn_program *load_other(const char *input, const char *other, const trn_options *options,
                               trn_error *error) {
    trn_options *own = trn_options_new();
    bool ok = own || error_no_memory(error);
    bool is_kernel = kernel_is_reference(other), shares = is_kernel && !is_same_input(input, other);
    for (size_t i = 0; ok && i < options->settings.count; i++) {
        const option_setting *setting = &options->settings.items[i];
        const char *name = setting->name;
        if (strcmp(name, "param") == 0)
            name = shares ? KERNEL_OFFERED_PARAM : NULL;
        else if (strcmp(name, "design") == 0 ||
                 (strcmp(name, "grid") == 0 &&
                  (!is_kernel || option_given(options, "against-grid"))))
            name = NULL;
        else if (strncmp(name, "against-", strlen("against-")) == 0)
            name += strlen("against-");
        ok = !name || options_add(own, name, setting->value, error);
    }
    if (ok)
        trn_options_set_log(own, options->log, options->log_context);
    trn_program *program = ok ? trn_program_load(other, own, error) : NULL;
    trn_options_free(own);
    return program;
}

/* A kernel that a rule refuses has no program, and that one problem. */
static char *describe_refusal(const trn_options *options, trn_error *error) {
    trn_error refusal = *error;
    char *end = strstr(refusal.message, ": ");
    while (end && end > refusal.message && !isdigit((unsigned char)end[-1]))
        end = strstr(end + 1, ": ");
    if (end)
        *end = '\0';
    const target *chip = target_from_options(options, NULL, error);
    verdict v = {.program = &(bir_program){.target = chip}};
    check_add(&v.problems, CHECK_RULE, NULL, end ? refusal.message : "", "%s",
              end ? end + strlen(": ") : refusal.message);
    char *text = chip ? json_result(describe(&v, false), error) : NULL;
    check_problems_free(&v.problems);
    return text;
}

static bool call_python(void *call, const char *folder, trn_error *error) {
    return kernel_reference_run(call, folder, error);
}

char *trn_check(const char *input, const trn_options *options, trn_error *error) {
    check_settings settings;
    trn_program *program = NULL, *other = NULL;
    char *text = NULL;
    if (check_settings_read(options, &settings, error) &&
        (program = trn_program_load(input, options, error)) &&
        (!settings.against || (other = load_other(input, settings.against, options, error)))) {
        kernel_reference call = {settings.reference, program->kind == INPUT_KERNEL ? input : NULL,
                                 options};
        text = check(
            &(trn_check_request){program, other, settings.reference ? call_python : NULL, &call},
            &settings, error);
    } else if (!program && error && error->status == TRN_BROKEN_RULE) {
        text = describe_refusal(options, error);
    }
    trn_program_free(other);
    trn_program_free(program);
    check_settings_free(&settings);
    return text;
}
