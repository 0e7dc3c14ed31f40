/* Starts python/trntune/scoring/command.py, which reads the flags. */
#include "trntune/score.h"

#include "base/path.h"
#include "driver/options.h"
#include "kernel/child.h"

bool trn_score(const char *const *candidates, size_t count, const trn_options *options,
               trn_error *error) {
    path_buffer folder, answer;
    if (!folder_make_temporary(&folder, NULL, error))
        return false;
    words arguments = {0};
    bool ok = path_join(&answer, folder.text, "answer", error);
    if (ok) {
        words_add_all(&arguments, (const char *[]){"score", answer.text, NULL});
        ok = driver_option_flags(options, "score", NULL, &arguments) || error_no_memory(error);
        words_add(&arguments, "--");
        for (size_t i = 0; i < count; i++)
            words_add(&arguments, candidates[i]);
    }
    ok = ok && kernel_child_run_on_our_streams(&arguments, error);
    words_free(&arguments);
    (void)folder_remove(folder.text, NULL);
    return ok;
}
