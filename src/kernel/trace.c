/* Runs the tracer on a kernel, and replays its record into a builder. */
#include "kernel/trace.h"

#include "base/limits.h"
#include "base/path.h"
#include "kernel/builder.h"
#include "kernel/child.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#define COMMANDS "sim compile run check tune diff"

const option_spec kernel_options[] = {
    {.name = "arg",
     .value = "VALUE",
     .commands = COMMANDS,
     .repeats = true,
     .help = "a kernel's next argument: 'bf16[4096,1024]', or a Python literal"},
    {.name = "param",
     .value = "NAME=VALUE",
     .commands = COMMANDS,
     .repeats = true,
     .help = "a kernel's keyword argument; tune tries each of NAME=V1,V2,..."},
    {.name = "grid", .value = "N", .commands = COMMANDS, .help = "a kernel's LNC or launch grid"},
    {.name = "trip-count",
     .value = "N",
     .commands = COMMANDS,
     .help = "iterations of each loop whose bound is known only on the chip"},
    {.name = "disable-dge",
     .commands = COMMANDS,
     .help = "make a kernel's DMA descriptors ahead of time"},
    {.name = KERNEL_OFFERED_PARAM, .value = "NAME=VALUE", .commands = "check", .repeats = true},
    {.name = KERNEL_IMPORTS_DIGEST, .value = "FILE", .commands = "tune"},
    {.name = KERNEL_OBSERVATIONS, .value = "FILE", .commands = "run"},
    {0}};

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

void kernel_add_options(words *command, const trn_options *options) {
    for (const option_spec *spec = kernel_options; spec->name; spec++) {
        const char *value;
        for (size_t i = 0; (value = option_text_at(options, spec->name, i)); i++)
            words_format(command, "%s=%s", spec->name, value);
    }
}

static bool run_tracer(const trn_builder *builder, const trn_options *options, const char *record,
                       bool marks_loops, trn_error *error) {
    int64_t trip_count;
    if (!option_integer(options, "trip-count", 0, LIMIT_INSTRUCTIONS, &trip_count, error))
        return false;
    words arguments = {0};
    words_add_all(&arguments,
                  (const char *[]){"trace", record, builder->target, builder->name, NULL});
    kernel_add_options(&arguments, options);
    if (marks_loops)
        words_add(&arguments, "marks-loops");
    bool ok = kernel_child_run(&arguments, error);
    words_free(&arguments);
    return ok;
}

static bir_program *trace_into(trn_builder *builder, const trn_options *options, bool marks_loops,
                               trn_error *error) {
    path_buffer folder, record;
    if (!folder_make_temporary(&folder, NULL, error))
        return NULL;
    bool ok = path_join(&record, folder.text, "record", error) &&
              run_tracer(builder, options, record.text, marks_loops, error) &&
              replay(record.text, builder, error);
    (void)folder_remove(folder.text, NULL);
    return ok ? builder_take_loops(builder, error) : NULL;
}

static bir_program *trace(const char *reference, const trn_options *options, const target *chip,
                          bool marks_loops, trn_error *error) {
    trn_options *chosen = options_copy(options, error);
    trn_builder *builder = chosen && options_replace(chosen, "target", chip->name, error)
                               ? trn_builder_new(reference, chosen, error)
                               : NULL;
    bir_program *program = builder ? trace_into(builder, options, marks_loops, error) : NULL;
    trn_builder_free(builder);
    trn_options_free(chosen);
    return program;
}

bir_program *kernel_trace(const char *reference, const trn_options *options, const target *chip,
                          trn_error *error) {
    return trace(reference, options, chip, false, error);
}

bir_program *kernel_trace_loops(const char *reference, const trn_options *options,
                                const target *chip, kernel_unrolled_loops *unrolled,
                                trn_error *error) {
    bir_program *program = trace(reference, options, chip, true, error);
    if (program && kernel_roll(&program, unrolled, error))
        return program;
    bir_program_free(program);
    return NULL;
}
