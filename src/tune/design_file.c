/* Making, reading and checking saved designs. */
#include "tune/design_file.h"

#include "base/hash.h"
#include "base/path.h"
#include "tune/protocol.h"

json_t *tune_offer_fingerprint(const json_t *point) {
    char *text = tune_json_text(json_object_get(point, "ids"));
    json_t *fingerprint = text ? tune_fingerprint_json(hash_string(0, text)) : NULL;
    free(text);
    return fingerprint;
}

json_t *tune_source_fingerprint(const char *path, const char *target) {
    uint64_t hash = 0;
    return path && target && path_hash_file(path, &hash)
               ? tune_fingerprint_json(hash_string(hash, target))
               : NULL;
}

json_t *tune_design_file_make(json_t *design, const json_t *points, const json_t *dumps,
                              json_t *input, json_t *passes) {
    json_t *file = json_pack("{si,sO,sO*,sO*,s[]}", "version", TUNE_FORMAT_VERSION, "design",
                             design, "input", input, "passes", passes, "plans");
    for (size_t depth = 0; file && depth < json_array_size(design); depth++) {
        const json_t *point = json_array_get(points, depth);
        json_t *dump = json_array_get(dumps, depth);
        json_t *plan =
            json_pack("{sO,sO,so,sO*}", "point", json_object_get(point, "name"), "id",
                      json_array_get(design, depth), "offer", tune_offer_fingerprint(point), "dump",
                      json_is_null(dump) ? NULL : dump);
        if (json_array_append_new(json_object_get(file, "plans"), plan) != 0) {
            json_decref(file);
            return NULL;
        }
    }
    return file;
}

json_t *tune_design_file_read(const char *path, trn_error *error) {
    json_t *file = json_file_read(path, error);
    if (!file)
        return NULL;
    if (json_is_array(file))
        file = json_pack("{so}", "design", file);
    if (tune_version_check(file, path, error)) {
        if (tune_is_design(json_object_get(file, "design")))
            return file;
        error_set(error, "%s: not a saved design: \"design\" must be a list of plan ids", path);
    }
    json_decref(file);
    return NULL;
}

bool tune_design_file_check_input(const json_t *file, uint64_t fingerprint, trn_error *error) {
    const json_t *saved = json_object_get(file, "input");
    json_t *ours = tune_fingerprint_json(fingerprint);
    bool same = !saved || json_equal(saved, ours);
    json_decref(ours);
    return same || error_set(error, "the design was tuned for another input or target (its "
                                    "fingerprint differs); tune again, or delete its \"input\" "
                                    "key to apply it anyway");
}
