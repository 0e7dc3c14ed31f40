/* The scratch folder of a test program. */
#include "support/check.h"

#include "base/arena.h"
#include "base/input.h"
#include "base/output.h"
#include "base/path.h"

#include <unistd.h>

static path_buffer folder;
static arena paths;
static pid_t owner;

void assert_contains(const char *text, const char *expected_text) {
    if (!strstr(text, expected_text))
        fail_msg("expected \"%s\" in \"%s\"", expected_text, text);
}

void assert_golden(const char *name, const char *text) {
    trn_error error;
    path_buffer path;
    buffer expected = {0};
    assert_ok(path_join(&path, "tests/golden", name, &error));
    if (getenv("TRNTUNE_UPDATE_GOLDEN"))
        assert_ok(output_write_file(path.text, text, strlen(text), &error));
    assert_ok(input_read_file(path.text, &expected, &error));
    assert_string_equal(text, buffer_text(&expected));
    buffer_free(&expected);
}

uint64_t test_seed_count(uint64_t usual) {
    const char *asked = getenv("TRNTUNE_TEST_SEEDS");
    return asked ? strtoull(asked, NULL, 10) : usual;
}

static void remove_scratch(void) {
    if (getpid() == owner)
        folder_remove(folder.text, NULL);
    arena_free(&paths);
}

const char *scratch_path(const char *name) {
    trn_error error;
    if (!owner) {
        assert_ok(folder_make_temporary(&folder, NULL, &error));
        owner = getpid();
        atexit(remove_scratch);
    }
    return arena_format(&paths, "%s/%s", folder.text, name);
}

const char *scratch_file(const char *name, const void *bytes, size_t size) {
    trn_error error;
    const char *path = scratch_path(name);
    assert_ok(output_write_file(path, bytes, size, &error));
    return path;
}

const char *scratch_text(const char *name, const char *text) {
    return scratch_file(name, text, strlen(text));
}
