/* Reads and writes bundles. bundle.json holds a checksum of each array, so one that was damaged or
 * mixed up with another bundle's is refused rather than used. */
#include "cost/learned/bundle.h"

#include "base/hash.h"
#include "base/npy.h"
#include "base/staging.h"
#include "cost/learned/stored.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define BUNDLE_FILE "bundle.json"
#define BUNDLE_FORMAT "trntune-bundle"
enum { BUNDLE_VERSION = 1 };

/* The columns of an array. Those before LEAST_SIZE are small whole numbers. */
enum { ENGINE, IN_BYTES, OUT_BYTES, FROM_PSUM, VARIANT, LEAST_SIZE, MOST_SIZE, BASE, SLOPE, WIDTH };

typedef struct checksum {
    char text[17];
} checksum;

static checksum checksum_of(const npy_array *array) {
    checksum sum;
    snprintf(sum.text, sizeof sum.text, "%016" PRIx64,
             hash_bytes(0, array->data, array->count * array->item_size));
    return sum;
}

static bool add_line(learned_model *model, bir_opcode opcode, const double *row, trn_error *error) {
    for (int i = 0; i < WIDTH; i++) {
        if (!isfinite(row[i]) || row[i] < 0 || (i < LEAST_SIZE && row[i] > UINT8_MAX))
            return error_set(error, "it holds the value %g", row[i]);
    }
    learned_case key = {opcode,         row[ENGINE],    row[IN_BYTES],
                        row[OUT_BYTES], row[FROM_PSUM], row[VARIANT]};
    learned_line line = {key, row[LEAST_SIZE], row[MOST_SIZE], row[BASE], row[SLOPE]};
    return VEC_PUSH(model, line) || error_no_memory(error);
}

static bool add_lines(learned_model *model, bir_opcode opcode, const npy_array *array,
                      const char *expected_sum, trn_error *error) {
    if (array->kind != 'f' || array->item_size != sizeof(double) || array->rank != 2 ||
        array->shape[1] != WIDTH)
        return error_set(error, "it must be float64 with %d columns", WIDTH);
    if (strcmp(checksum_of(array).text, expected_sum) != 0)
        return error_set(error, "it does not match its checksum in " BUNDLE_FILE);
    for (int64_t i = 0; i < array->shape[0]; i++) {
        if (!add_line(model, opcode, (const double *)array->data + i * WIDTH, error))
            return false;
    }
    return true;
}

static bool read_array(const char *folder, json_t *entry, learned_model *model, trn_error *error) {
    const char *name, *file, *sum;
    json_error_t cause;
    if (json_unpack_ex(entry, &cause, 0, "{s:s,s:s,s:s}", "opcode", &name, "file", &file,
                       "checksum", &sum) != 0)
        return error_set(error, BUNDLE_FILE ": models: %s", cause.text);
    bir_opcode opcode = bir_opcode_find(name);
    if (opcode == BIR_OP_UNKNOWN || strchr(file, '/'))
        return error_set(error, BUNDLE_FILE ": no model can be '%s' in '%s'", name, file);
    path_buffer path;
    npy_array array;
    if (!path_join(&path, folder, file, error) || !npy_read(path.text, &array, error))
        return false;
    bool read = add_lines(model, opcode, &array, sum, error) || error_prefix(error, "%s", file);
    npy_free(&array);
    return read;
}

static int compare_lines(const void *left, const void *right) {
    return learned_case_compare(&((const learned_line *)left)->key,
                                &((const learned_line *)right)->key);
}

static bool read_contents(const char *folder, json_t *root, silicon_model *constants,
                          learned_model *model, trn_error *error) {
    json_t *values = json_object_get(root, "constants"), *models = json_object_get(root, "models");
    if (!json_is_object(values) || !json_is_array(models))
        return error_set(error, BUNDLE_FILE " needs an object \"constants\" and a list \"models\"");
    const char *name;
    json_t *value;
    json_object_foreach (values, name, value) {
        double number = json_is_number(value) ? json_number_value(value) : NAN;
        if (!silicon_model_set(constants, name, number, error))
            return error_prefix(error, BUNDLE_FILE);
    }
    for (size_t i = 0; i < json_array_size(models); i++) {
        if (!read_array(folder, json_array_get(models, i), model, error))
            return false;
    }
    if (model->count)
        qsort(model->items, model->count, sizeof *model->items, compare_lines);
    return true;
}

static bool check_chip(const char *folder, const json_t *root, const target *chip,
                       trn_error *error) {
    const char *name = json_string_value(json_object_get(root, "target"));
    const target *own = name ? target_find(name) : NULL;
    if (!own)
        return error_set(error, "the bundle in %s is damaged: it names no known target", folder);
    if (own->core != chip->core)
        return error_set(error, "the bundle in %s was fitted for %s, not %s; use --target %s",
                         folder, own->name, chip->name, own->name);
    return true;
}

bool bundle_read(const char *folder, silicon_model *constants, learned_model *model,
                 trn_error *error) {
    path_buffer path;
    if (!path_join(&path, folder, BUNDLE_FILE, error))
        return false;
    if (!path_exists(path.text))
        return error_set(error, "%s holds no " BUNDLE_FILE "; `trntune fit` makes a bundle",
                         folder);
    json_t *root = stored_read(path.text, BUNDLE_FORMAT, BUNDLE_VERSION, error);
    bool read = root && check_chip(folder, root, constants->chip, error) &&
                (read_contents(folder, root, constants, model, error) ||
                 error_prefix(error, "the bundle in %s is damaged", folder));
    json_decref(root);
    if (!read)
        VEC_FREE(model);
    return read;
}

/* The `count` lines of one opcode. */
static bool write_array(const staging *stage, const learned_line *lines, size_t count,
                        json_t *entries, trn_error *error) {
    const char *name = bir_opcodes[lines->key.opcode].name;
    path_buffer file, path;
    npy_array array;
    if (!path_format(&file, error, "latency_models_%d_%s.npy", lines->key.opcode, name) ||
        !staging_path(stage, file.text, &path, error) ||
        !npy_new(&array, 'f', sizeof(double), (int64_t[]){(int64_t)count, WIDTH}, 2, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        const learned_line *line = &lines[i];
        const learned_case *key = &line->key;
        const double row[WIDTH] = {key->engine,     key->in_bytes, key->out_bytes,
                                   key->from_psum,  key->variant,  line->least_size,
                                   line->most_size, line->base_ns, line->ns_per_size};
        memcpy((double *)array.data + i * WIDTH, row, sizeof row);
    }
    json_t *entry = json_pack("{s:s,s:s,s:s}", "opcode", name, "file", file.text, "checksum",
                              checksum_of(&array).text);
    bool written = (json_array_append_new(entries, entry) == 0 || error_no_memory(error)) &&
                   npy_write(path.text, &array, error);
    npy_free(&array);
    return written;
}

json_t *bundle_constants_json(const silicon_model *constants) {
    json_t *values = json_object();
    for (int i = 0; i < SILICON_CONSTANT_COUNT; i++) {
        if (json_object_set_new(values, silicon_constants[i].name,
                                json_real(constants->values[i])) != 0) {
            json_decref(values);
            return NULL;
        }
    }
    return values;
}

static bool write_files(const staging *stage, json_t *root, const learned_model *model,
                        trn_error *error) {
    for (size_t first = 0, end = 0; first < model->count; first = end) {
        while (end < model->count && model->items[end].key.opcode == model->items[first].key.opcode)
            end++;
        if (!write_array(stage, &model->items[first], end - first, json_object_get(root, "models"),
                         error))
            return false;
    }
    path_buffer path;
    return staging_path(stage, BUNDLE_FILE, &path, error) &&
           json_file_write(path.text, root, error);
}

bool bundle_write(const char *folder, const silicon_model *constants, const learned_model *model,
                  json_t *training, const trn_options *log, trn_error *error) {
    json_t *root = json_pack("{s:s,s:i,s:s,s:o,s:[],s:O}", "format", BUNDLE_FORMAT, "version",
                             BUNDLE_VERSION, "target", constants->chip->name, "constants",
                             bundle_constants_json(constants), "models", "training", training);
    if (!root)
        return error_no_memory(error);
    staging stage = {folder, log, .superseded = (const char *[]){"latency_models_*.npy", NULL}};
    bool written = staging_open(&stage, error) &&
                   staging_close(&stage, write_files(&stage, root, model, error), error);
    json_decref(root);
    return written;
}
