/* Reading a child's list of dependencies, and hashing each. */
#include "tune/dependencies.h"

#include "base/hash.h"
#include "base/input.h"
#include "base/path.h"

#include <stdlib.h>

bool tune_dependencies_read(const char *folder, words *dependencies, trn_error *error) {
    path_buffer path;
    if (!path_join(&path, folder, TUNE_DEPENDENCIES_FILE, error))
        return false;
    buffer text = {0};
    if (path_exists(path.text) && !input_read_file(path.text, &text, error))
        return false;
    char *rest = text.data;
    for (const char *line; (line = strsep(&rest, "\r\n"));)
        if (*line)
            words_add(dependencies, line);
    buffer_free(&text);
    return !dependencies->failed || error_no_memory(error);
}

static const char *after(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

uint64_t tune_dependency_digest(const char *dependency) {
    const char *path = after(dependency, "file "), *name = after(dependency, "variable ");
    const char *value = name ? getenv(name) : NULL;
    uint64_t digest = hash_string(0, value ? value : "");
    return value || (path && path_hash_file(path, &digest)) ? digest : 0;
}
