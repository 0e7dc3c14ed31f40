/* Runs the tracer on a kernel, and replays its record into a builder. */
#include "kernel/trace.h"

#include "base/limits.h"
#include "base/path.h"
#include "kernel/builder.h"
#include "kernel/child.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

/* Each entry of the record: this, then the JSON text with its zero byte, then the data. An entry
 * with no text holds words. */
typedef struct entry_header {
    uint64_t text_size, data_size;
} entry_header;

bool kernel_is_reference(const char *name) {
    for (const char *at = name; (at = strchr(at, '.')); at++) {
        if (strncasecmp(at, ".py", 3) == 0 && (at[3] == ':' || at[3] == '\0'))
            return true;
    }
    return false;
}

static bool replay_entry(FILE *file, entry_header header, trn_builder *builder, trn_error *error) {
    if (header.text_size > LIMIT_INPUT_BYTES || header.data_size > LIMIT_INPUT_BYTES)
        return error_set(error, "the tracer's record is damaged");
    size_t size = header.text_size + header.data_size;
    void *bytes = calloc(1, size + 1);
    if (!bytes)
        return error_no_memory(error);
    bool ok =
        fread(bytes, 1, size, file) == size || error_set(error, "the tracer's record is cut short");
    if (ok && header.text_size == 0)
        ok = trn_builder_append(builder, bytes, size / sizeof(int64_t), error);
    else if (ok)
        ok = trn_builder_define(builder, bytes, (char *)bytes + header.text_size, header.data_size,
                                error);
    free(bytes);
    return ok;
}

static bool replay(const char *path, trn_builder *builder, trn_error *error) {
    FILE *file = fopen(path, "rbe");
    bool ok = true;
    for (entry_header header; ok && file && fread(&header, sizeof header, 1, file) == 1;)
        ok = replay_entry(file, header, builder, error);
    if (file)
        (void)fclose(file);
    return ok && (builder->definitions.count > 0 ||
                  error_set(error, "%s: Python ended before the kernel was traced", builder->name));
}

static bool run_tracer(const trn_builder *builder, const kernel_settings *settings,
                       const char *record, bool marks_loops, trn_error *error) {
    words arguments = {0};
    words_add_all(&arguments,
                  (const char *[]){"trace", record, builder->target, builder->name, NULL});
    kernel_settings_write(settings, &arguments);
    if (marks_loops)
        words_add(&arguments, "marks-loops");
    bool ok = kernel_child_run(&arguments, error);
    words_free(&arguments);
    return ok;
}

static bir_program *trace_into(trn_builder *builder, const kernel_settings *settings,
                               bool marks_loops, trn_error *error) {
    path_buffer folder, record;
    if (!folder_make_temporary(&folder, NULL, error))
        return NULL;
    bool ok = path_join(&record, folder.text, "record", error) &&
              run_tracer(builder, settings, record.text, marks_loops, error) &&
              replay(record.text, builder, error);
    (void)folder_remove(folder.text, NULL);
    return ok ? builder_take_loops(builder, error) : NULL;
}

static bir_program *trace(const char *reference, const kernel_settings *settings,
                          const target *chip, bool marks_loops, trn_error *error) {
    trn_builder *builder = builder_new(reference, chip, error);
    bir_program *program = builder ? trace_into(builder, settings, marks_loops, error) : NULL;
    trn_builder_free(builder);
    return program;
}

bir_program *kernel_trace(const char *reference, const kernel_settings *settings,
                          const target *chip, trn_error *error) {
    return trace(reference, settings, chip, false, error);
}

bir_program *kernel_trace_loops(const char *reference, const kernel_settings *settings,
                                const target *chip, kernel_unrolled_loops *unrolled,
                                trn_error *error) {
    bir_program *program = trace(reference, settings, chip, true, error);
    if (program && kernel_roll(&program, unrolled, error))
        return program;
    bir_program_free(program);
    return NULL;
}
