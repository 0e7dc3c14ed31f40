/* The `compile` command, for a user and as a tuner's child. */
#include "driver/compile.h"

#include "base/json.h"
#include "base/ledger.h"
#include "base/output.h"
#include "base/staging.h"
#include "bir/json.h"
#include "check/screen.h"
#include "driver/neff.h"
#include "driver/passes.h"
#include "driver/verdict.h"
#include "graph/checkpoint.h"
#include "kernel/trace.h"
#include "sim/metric_store.h"
#include "trntune/program.h"
#include "tune/protocol.h"
#include "tune/replay.h"

#include <string.h>

static const char checkpoint_file[] = "checkpoint.hlo";
static const char program_file[] = "bir.json";
static const char kernel_file[] = "kernel.py";

/* A tuner's child writes only what its reward needs. */
static bool is_score_only(const compile_settings *settings) {
    return settings->is_child && !settings->saves_all && !neff_is_requested(settings);
}

/* A kernel's own file is often called kernel.py, and must stay where it is. */
static bool is_users_kernel(const ledger_entry *there, const char *reference) {
    return there->owner != LEDGER_NOBODY &&
           (there->owner != LEDGER_OURS || path_refers_to(reference, there->path.text));
}

bool compile_has_room_for_kernel(const char *reference, const char *folder,
                                 const compile_settings *settings, bool is_rewritten,
                                 trn_error *error) {
    ledger_entry there;
    if (!ledger_find_result(&there, folder, kernel_file, error))
        return false;
    bool is_taken = is_rewritten && is_users_kernel(&there, reference);
    VEC_FOREACH (body, &settings->kernel.bodies) {
        size_t name = kernel_name_length(*body);
        is_taken |= path_refers_to(*body + (name ? name + 1 : 0), there.path.text);
    }
    return !is_taken ||
           error_usage(error, "%s is yours, and the new kernel would go there: give another -o",
                       there.path.text);
}

static bool wants_kernel_source(const char *reference, const char *folder,
                                const compile_settings *settings) {
    if (!kernel_is_reference(reference))
        return !is_score_only(settings);
    ledger_entry there;
    if (settings->is_child || !ledger_find_result(&there, folder, kernel_file, NULL))
        return false;
    if (!is_users_kernel(&there, reference))
        return true;
    log_message(settings->options, TRN_LOG_WARNING,
                "%s is yours, so the kernel is not written out again", there.path.text);
    return false;
}

/* Saves what the children of a tuner resume from. Only a graph has plans, and so a checkpoint. */
static json_t *save_checkpoint(compilation *job, trn_error *error) {
    if (!compilation_read(job, error))
        return NULL;
    if (job->graph && !(graph_checkpoint_save(job->graph, checkpoint_file, error) &&
                        tune_replay_describe(pass_names, passes_first_tuned(), checkpoint_file,
                                             job->chip->name, error)))
        return NULL;
    return json_pack("{s:s}", "target", job->chip->name);
}

static bool resume(compilation *job, const words *remaining, trn_error *error) {
    size_t first = passes_first_tuned();
    for (size_t i = 0; i <= remaining->count; i++) {
        const char *ours = pass_names[first + i];
        const char *listed = remaining->items[i];
        if (ours && listed ? strcmp(ours, listed) != 0 : ours != listed)
            return error_set(error, "the pass list has '%s' where this release runs '%s'",
                             listed ? listed : "nothing", ours ? ours : "nothing");
    }
    return compilation_resume(job, error) && passes_run(job, first, error);
}

static bool writes_source(const compilation *job) {
    return job->kernel_source.size &&
           (job->wants_kernel_source || neff_is_requested(job->settings));
}

static bool write_program(const compilation *job, const staging *stage, trn_error *error) {
    const buffer *source = &job->kernel_source;
    path_buffer path;
    return staging_path(stage, program_file, &path, error) &&
           bir_json_write(job->bir, path.text, error) &&
           (!writes_source(job) ||
            (staging_path(stage, kernel_file, &path, error) &&
             output_write_file(path.text, source->data, source->size, error)));
}

static bool write_files(const compilation *job, const simulation *sim, const char *folder,
                        trn_error *error) {
    if (is_score_only(job->settings))
        return folder_make(folder, error) &&
               sim_write_metric_store(sim, folder, job->settings->options, error);
    staging stage = {folder, job->settings->options,
                     .superseded = (const char *[]){kernel_file, "trace.json", "report.html",
                                                    "predictions.json", NULL},
                     .inputs = (const char *[]){job->input, NULL}};
    if (!staging_open(&stage, error))
        return false;
    bool written = write_program(job, &stage, error) &&
                   sim_write_metric_store(sim, stage.hidden.text, job->settings->options, error);
    return staging_close(&stage, written, error);
}

static json_int_t count_instructions(const bir_program *program) {
    json_int_t count = 0;
    VEC_FOREACH (instr, &program->instrs)
        count += bir_source_weight(program, instr->source);
    return count;
}

static json_t *summarize(const compilation *job, const simulation *sim, const char *folder) {
    const char *names[] = {is_score_only(job->settings) ? NULL : program_file,
                           TUNE_METRIC_STORE_FILE, writes_source(job) ? kernel_file : NULL};
    json_t *files = json_array();
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        path_buffer path;
        if (names[i] && path_join(&path, folder, names[i], NULL))
            json_array_append_new(files, json_text(path.text));
    }
    return json_pack("{s:s, s:s, s:I, s:I, s:o}", "target", job->chip->name, "model",
                     job->oracle->name, "instructions", count_instructions(job->bir), "latency_ns",
                     (json_int_t)sim->latency_ns, "files", files);
}

/* A tuner's child screens its candidate, and the compile that applies a winner checks its values.
 */
static bool vet(const compilation *job, buffer *checked, trn_error *error) {
    const char *baseline = job->settings->screen;
    if (baseline)
        return check_screen(baseline, &job->problems, &job->coverage, error);
    bool is_winner = trn_tuner_role(job->tuner) == TRN_ROLE_MAIN || job->settings->checks_winner;
    if (!job->graph || !is_winner)
        return true;
    verdict v = {.program = job->bir,
                 .meaning = job->graph,
                 .isolated = &job->isolated,
                 .kernels = &job->kernels,
                 .work = VERDICT_WINNER_WORK};
    bool ok = (check_results_are_sound(&job->problems, error) &&
               verdict_require(&v, &(check_settings){.tolerance = -1}, error)) ||
              error_prefix(error, "the tuned design is not kept");
    verdict_describe(&v, checked);
    verdict_free(&v);
    return ok;
}

static json_t *compile(compilation *job, const words *remaining, const char *folder,
                       trn_error *error) {
    if (!(remaining->count ? resume(job, remaining, error) : passes_run(job, 0, error)))
        return NULL;
    cost_log_learned(job->oracle, job->bir, job->settings->options);
    simulation sim = {0};
    json_t *summary = NULL;
    buffer checked = {0};
    if (vet(job, &checked, error) &&
        sim_run(&sim, job->bir, job->oracle, &job->settings->sim, SIM_LATENCY, error) &&
        write_files(job, &sim, folder, error) &&
        (!neff_is_requested(job->settings) || neff_build(job, error)) &&
        trn_tuner_report(job->tuner, (double)sim.latency_ns, error) &&
        !(summary = summarize(job, &sim, folder)))
        error_no_memory(error);
    if (summary && checked.size)
        json_object_set_new(summary, "checked", json_text(checked.data));
    buffer_free(&checked);
    sim_free(&sim);
    return summary;
}

char *compile_into(const char *reference, const char *folder, const compile_settings *settings,
                   trn_error *error) {
    if (!settings->is_child &&
        !compile_has_room_for_kernel(reference, folder, settings, false, error))
        return NULL;
    compilation job = {.input = reference,
                       .settings = settings,
                       .wants_whole = settings->checks_winner || neff_is_requested(settings),
                       .wants_kernel_source = wants_kernel_source(reference, folder, settings)};
    tune_replay_request replay;
    json_t *summary = NULL;
    if (tune_replay_request_read(&replay, &settings->replay_flags, error)) {
        if (replay.others.count)
            log_message(settings->options, TRN_LOG_WARNING,
                        "ignoring %zu of the --tensorizer-options", replay.others.count);
        summary = replay.dump_and_exit ? save_checkpoint(&job, error)
                                       : compile(&job, &replay.passes, folder, error);
    }
    tune_replay_request_free(&replay);
    compilation_free(&job);
    return summary ? json_result(summary, error) : NULL;
}

char *trn_compile(const char *reference, const char *folder, const trn_options *options,
                  trn_error *error) {
    compile_settings settings;
    char *summary = compile_settings_read(&settings, options, error)
                        ? compile_into(reference, folder, &settings, error)
                        : NULL;
    compile_settings_free(&settings);
    return summary;
}
