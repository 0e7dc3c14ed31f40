/* Handing programs to the runner from a worker, and waiting for the workers. */
#include "tune/session/session.h"

#define CAPTURED_BYTES 65536
#define MOST_LOSSES 20
#define WAIT_SECONDS 0.05

bool tune_session_interrupted(tune_session *session) {
    const volatile sig_atomic_t *stop = session->setup->request->stop;
    if (stop && *stop)
        session->ending = TUNE_INTERRUPTED;
    return session->ending == TUNE_INTERRUPTED;
}

bool tune_worker_launch(tune_session *session, size_t worker, process_spec spec,
                        process_result *result, trn_error *error) {
    buffer command = {0};
    words_join(&command, spec.argv);
    log_message(session->log, TRN_LOG_INFO, "Launching %s", buffer_text(&command));
    buffer_free(&command);
    spec.err = PROCESS_CAPTURE;
    spec.capture_bytes = CAPTURED_BYTES;
    spec.cancel_fd = tune_pool_cancel_fd(session->pool);
    return session->runner->run(session->runner, worker, &spec, result, error);
}

bool tune_worker_may_run_again(const tune_session *session, int losses, const char *folder,
                               process_result *result, trn_error *error) {
    const char *state = buffer_text(&result->err);
    log_message(session->log, TRN_LOG_INFO, "The child in %s was lost with its job (%s)", folder,
                state);
    bool ok = losses < MOST_LOSSES ||
              error_set(error, "the child in %s was lost with its job %d times, last as %s", folder,
                        losses, state);
    process_result_free(result);
    return ok;
}

void tune_session_wait(tune_session *session) {
    while (tune_pool_pending(session->pool) > 0) {
        if (tune_session_interrupted(session))
            tune_pool_cancel(session->pool);
        tune_pool_collect(session->pool, WAIT_SECONDS);
    }
}

typedef struct errand {
    tune_task task;
    tune_session *session;
    process_spec spec;
    process_result *result;
    trn_error *error;
    bool ran;
} errand;

static void run_errand(tune_task *task, size_t worker) {
    errand *self = (errand *)task;
    int losses = 0;
    do
        self->ran =
            tune_worker_launch(self->session, worker, self->spec, self->result, self->error);
    while (self->ran && self->result->end == PROCESS_LOST &&
           (self->ran = tune_worker_may_run_again(self->session, ++losses, self->spec.folder,
                                                  self->result, self->error)));
}

bool tune_session_launch(tune_session *session, const char *const *argv, const char *folder,
                         double seconds, process_result *result, trn_error *error) {
    errand job = {.task.work = run_errand,
                  .session = session,
                  .spec = {.argv = argv, .folder = folder, .time_limit_seconds = seconds},
                  .result = result,
                  .error = error};
    *result = (process_result){0};
    tune_pool_submit(session->pool, &job.task);
    tune_session_wait(session);
    return job.ran;
}
