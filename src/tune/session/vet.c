#include "tune/session/vet.h"

bool tune_vet(const tune_setup *setup, const tune_space *space, tune_evaluation evaluation,
              const trn_options *log, trn_error *cause) {
    if (!setup->vet)
        return true;
    log_message(log, TRN_LOG_PROGRESS, "Checking the best design's values");
    tune_ids ids = tune_space_design(space, evaluation.design);
    buffer text = {0}, named = {0};
    buffer_add(&text, "{\"design\":");
    tune_space_write_design(space, ids, &text);
    if (space->flat) {
        tune_space_write_named(space, ids, evaluation.shape, &named);
        buffer_format(&text, ",\"params\":%s", buffer_text(&named));
    }
    buffer_add(&text, "}");
    json_t *design = json_loads(buffer_text(&text), 0, NULL);
    bool passed =
        (design || error_no_memory(cause)) && setup->vet(setup->vet_context, design, cause);
    if (!passed)
        log_message(log, TRN_LOG_WARNING, "%s is not kept: %s",
                    buffer_text(space->flat ? &named : &text), cause->message);
    json_decref(design);
    buffer_free(&named);
    buffer_free(&text);
    return passed;
}
