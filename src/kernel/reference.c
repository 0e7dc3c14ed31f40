#include "kernel/reference.h"

#include "base/path.h"
#include "kernel/child.h"

bool kernel_reference_run(const kernel_reference *call, const char *folder, trn_error *error) {
    path_buffer answer;
    words arguments = {0};
    bool ok = path_join(&answer, folder, "answer", error);
    if (ok) {
        words_add_all(&arguments, (const char *[]){"reference", answer.text, call->function,
                                                   call->kernel ? call->kernel : "", NULL});
        kernel_settings_write(call->settings, &arguments);
        ok = kernel_child_run(&arguments, error);
    }
    words_free(&arguments);
    return ok;
}
