/* trn_fit: trains on instruction timings, calibrates on whole kernels, and writes the bundle. */
#include "trntune/fit.h"

#include "cost/learned/bundle.h"
#include "cost/learned/calibrate.h"
#include "cost/learned/evidence.h"
#include "cost/learned/train.h"
#include "driver/program.h"
#include "sim/simulate.h"

#include <math.h>

typedef struct fit_job {
    compile_settings settings;
    evidence evidence;
    cost_oracle *oracle; /* the start; its constants and learned model become the result */
    silicon_model start;
    training_report training;
    calibration calibration;
    trn_program *loaded; /* one at a time, since each may be large */
    size_t loaded_index;
} fit_job;

static bool load(fit_job *job, size_t index, trn_error *error) {
    if (job->loaded && job->loaded_index == index)
        return true;
    const measurement *kernel = &job->evidence.kernels.items[index];
    log_message(job->settings.options, TRN_LOG_PROGRESS, "timing program %zu of %zu", index + 1,
                job->evidence.kernels.count);
    trn_program_free(job->loaded);
    job->loaded = NULL;
    job->loaded_index = index;
    compile_settings settings = job->settings;
    settings.chip = kernel->chip;
    job->loaded = program_load(kernel->program, &settings, error);
    return job->loaded != NULL;
}

static bool time_program(void *context, size_t index, const silicon_model *constants, double *ns,
                         trn_error *error) {
    fit_job *job = context;
    cost_oracle oracle = cost_oracle_of(constants);
    oracle.learned = job->oracle->learned;
    uint64_t latency_ns;
    if (!load(job, index, error) ||
        !sim_latency(job->loaded->bir, &oracle, NULL, &latency_ns, error))
        return false;
    *ns = (double)latency_ns;
    return true;
}

static json_t *percent_by_model(const double *errors) {
    return json_pack("{s:f,s:f,s:f}", "bundle", 100 * errors[TRAINED_BUNDLE], "silicon",
                     100 * errors[TRAINED_SILICON], "vendor", 100 * errors[TRAINED_VENDOR]);
}

static json_t *instructions_json(const fit_job *job) {
    json_t *held_out = json_array();
    VEC_FOREACH (row, &job->training.errors) {
        const char *name = row->opcode == BIR_OP_UNKNOWN ? "all" : bir_opcodes[row->opcode].name;
        json_array_append_new(held_out,
                              json_pack("{s:s,s:I,s:o,s:o}", "opcode", name, "samples",
                                        (json_int_t)row->samples, "median_error_percent",
                                        percent_by_model(row->median), "mean_error_percent",
                                        percent_by_model(row->mean)));
    }
    const learned_samples *samples = &job->evidence.instructions;
    return json_pack("{s:I,s:I,s:I,s:I,s:o}", "samples", (json_int_t)samples->list.count, "learned",
                     (json_int_t)job->oracle->learned.count, "formulas_kept",
                     (json_int_t)job->training.formulas_kept, "skipped",
                     (json_int_t)samples->skipped, "held_out", held_out);
}

/* With a single measurement, none can be held out. */
static json_t *if_held_out(const calibration *done, double value) {
    return done->folds.count ? json_real(value) : json_null();
}

static json_t *kernel_json(const fit_job *job, size_t index) {
    const measurement *kernel = &job->evidence.kernels.items[index];
    const calibration_row *row = &job->calibration.rows.items[index];
    return json_pack("{s:o,s:o,s:f,s:f,s:f,s:o,s:I}", "program", json_text(kernel->program),
                     "kernel", json_text(kernel->kernel), "measured_ns", kernel->latency_ns,
                     "before_ns", row->ns[CALIBRATION_BEFORE], "after_ns",
                     row->ns[CALIBRATION_AFTER], "held_out_ns",
                     if_held_out(&job->calibration, row->ns[CALIBRATION_HELD_OUT]), "fold",
                     (json_int_t)row->fold);
}

static json_t *kernels_json(const fit_job *job) {
    const calibration *done = &job->calibration;
    json_t *rows = json_array(), *folds = json_array();
    for (size_t i = 0; i < done->rows.count; i++)
        json_array_append_new(rows, kernel_json(job, i));
    VEC_FOREACH (fold, &done->folds)
        json_array_append_new(folds, bundle_constants_json(fold));
    const double *median = done->median_error;
    return json_pack("{s:I,s:{s:f,s:f,s:o},s:o,s:o}", "samples", (json_int_t)done->rows.count,
                     "median_error_percent", "before", 100 * median[CALIBRATION_BEFORE], "after",
                     100 * median[CALIBRATION_AFTER], "held_out",
                     if_held_out(done, 100 * median[CALIBRATION_HELD_OUT]), "rows", rows, "folds",
                     folds);
}

static json_t *changes_json(const fit_job *job) {
    json_t *changes = json_object();
    for (int i = 0; i < SILICON_CONSTANT_COUNT; i++) {
        double from = job->start.values[i], to = job->oracle->silicon.values[i];
        if (from != to)
            json_object_set_new(changes, silicon_constants[i].name,
                                json_pack("{s:f,s:f}", "from", from, "to", to));
    }
    return changes;
}

static json_t *report_json(const fit_job *job) {
    const evidence *found = &job->evidence;
    return json_pack("{s:s,s:I,s:o,s:o,s:o}", "target", found->chip->name, "other_chips",
                     (json_int_t)found->other_chips, "instructions",
                     found->instructions.list.count ? instructions_json(job) : json_null(),
                     "kernels", found->kernels.count ? kernels_json(job) : json_null(), "constants",
                     changes_json(job));
}

/* On the kernels left out, by the median and by the weighted sum of the log errors. */
static bool calibration_is_worse(const fit_job *job) {
    const calibration *done = &job->calibration;
    double loss = 0;
    for (size_t i = 0; done->folds.count && i < done->rows.count; i++) {
        const double *ns = done->rows.items[i].ns;
        double measured = job->evidence.kernels.items[i].latency_ns;
        loss += done->rows.items[i].weight * (fabs(log(ns[CALIBRATION_HELD_OUT] / measured)) -
                                              fabs(log(ns[CALIBRATION_BEFORE] / measured)));
    }
    return loss > 0 &&
           done->median_error[CALIBRATION_HELD_OUT] > done->median_error[CALIBRATION_BEFORE];
}

static bool calibrate_if_better(fit_job *job, silicon_model *constants, trn_error *error) {
    silicon_model before = *constants;
    if (!calibrate(&job->evidence.kernels, time_program, job, constants, &job->calibration, error))
        return false;
    if (calibration_is_worse(job)) {
        *constants = before;
        log_message(
            job->settings.options, TRN_LOG_WARNING,
            "the calibrated constants did worse on the kernels left out, so the old ones stay");
    }
    return true;
}

static bool fit(fit_job *job, const char *samples, trn_error *error) {
    if (!evidence_read(samples, job->settings.chip, job->settings.options, &job->evidence, error) ||
        !(job->oracle = cost_oracle_open(&job->settings.cost, job->evidence.chip, error)))
        return false;
    if (job->oracle->rules.vendor && job->evidence.kernels.count)
        return error_usage(error, "whole-kernel timings calibrate the silicon model, not vendor");
    silicon_model *constants = &job->oracle->silicon;
    job->start = *constants;
    return learned_train(&job->evidence.instructions, constants, &job->oracle->learned,
                         &job->training, error) &&
           calibrate_if_better(job, constants, error);
}

char *trn_fit(const char *samples, const char *folder, const trn_options *options,
              trn_error *error) {
    fit_job job = {0};
    json_t *report = NULL;
    char *text = NULL;
    if (compile_settings_read(&job.settings, options, error) && fit(&job, samples, error) &&
        ((report = report_json(&job)) || error_no_memory(error)) &&
        bundle_write(folder, &job.oracle->silicon, &job.oracle->learned, report, options, error)) {
        json_object_set_new(report, "bundle", json_text(folder));
        if (!(text = json_dumps(report, JSON_INDENT(2) | JSON_REAL_PRECISION(10))))
            error_no_memory(error);
    }
    json_decref(report);
    trn_program_free(job.loaded);
    calibration_free(&job.calibration);
    VEC_FREE(&job.training.errors);
    cost_oracle_close(job.oracle);
    evidence_free(&job.evidence);
    compile_settings_free(&job.settings);
    return text;
}
