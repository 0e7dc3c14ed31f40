/* Each program goes to measured/ under a hash of its text, and its latency to measurements.json. */
#include "autotune/measurements.h"

#include "base/input.h"
#include "base/output.h"
#include "cost/learned/measurements.h"
#include "tune/jobs/fingerprint.h"
#include "tune/protocol.h"

#include <inttypes.h>

static bool compress(const char *from, const char *to, trn_error *error) {
    input *in = input_open(from, error);
    output *out = in ? output_open(to, error) : NULL;
    bool ok = out != NULL;
    const char *bytes;
    for (size_t size; ok && (ok = input_next(in, &bytes, &size, error)) && size > 0;)
        output_write(out, bytes, size);
    input_close(in);
    if (ok)
        return output_commit(out, error);
    output_abandon(out);
    return false;
}

static const target *chip_of(const char *child_folder) {
    path_buffer path;
    json_t *launch = path_join(&path, child_folder, TUNE_LAUNCH_FILE, NULL)
                         ? json_file_read(path.text, NULL)
                         : NULL;
    const char *name = json_string_value(json_object_get(launch, "target"));
    const target *chip = name ? target_find(name) : NULL;
    json_decref(launch);
    return chip;
}

bool tune_keep_measurement(const tune_setup *setup, const char *child_folder, double latency_ns,
                           trn_error *error) {
    const char *folder = setup->request->folder;
    path_buffer program, name, path;
    measurement row = {name.text, setup->subject, chip_of(child_folder), latency_ns};
    if (!row.chip)
        return true;
    return path_join(&program, child_folder, "bir.json", error) &&
           path_format(&name, error, "measured/%016" PRIx64 ".json.gz",
                       tune_fingerprint_path(0, program.text)) &&
           path_join(&path, folder, "measured", error) && folder_make(path.text, error) &&
           path_join(&path, folder, name.text, error) &&
           (path_exists(path.text) || compress(program.text, path.text, error)) &&
           path_join(&path, folder, MEASUREMENTS_FILE, error) &&
           measurements_append(path.text, &row, error);
}
