/* A compiler's side of partial replay: saving its state once, and resuming from it as a child.
 * The flags for both travel inside --tensorizer-options. */
#ifndef TRNTUNE_TUNE_REPLAY_H
#define TRNTUNE_TUNE_REPLAY_H

#include "base/options.h"
#include "base/words.h"

typedef struct tune_replay_request {
    /* Run the passes before the tuned one, save the IR in the current folder, call
     * tune_replay_describe, and stop. Make no tuner. */
    bool dump_and_exit;
    /* If not empty, the input is that saved IR, and only these passes are to run. */
    words passes;
    /* The other words of --tensorizer-options. */
    words others;
} tune_replay_request;

/* Free the request even if this fails. */
bool tune_replay_request_read(tune_replay_request *request, const words *given, trn_error *error);
void tune_replay_request_free(tune_replay_request *request);

/* Writes dump_passes.json and compilation_info.json in the current folder. `passes` ends with
 * NULL, and `ir_file` is the name of the saved IR. */
bool tune_replay_describe(const char *const *passes, size_t tuned_pass, const char *ir_file,
                          const char *target, trn_error *error);

#endif
