/* What every C test includes: cmocka, checks that show a trn_error, and scratch files.
 * Tests run in the root of the repository. */
#ifndef TRNTUNE_TESTS_CHECK_H
#define TRNTUNE_TESTS_CHECK_H

#include "base/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* Both expect a `trn_error error` in scope, which `call` fills. The abort is never reached: it
 * tells the analyser that a failed check does not return. */
#define assert_ok(call)                                      \
    do {                                                     \
        if (!(call)) {                                       \
            fail_msg("%s failed: %s", #call, error.message); \
            abort();                                         \
        }                                                    \
    } while (0)

#define assert_fails(call, expected_text)              \
    do {                                               \
        assert_false(call);                            \
        assert_contains(error.message, expected_text); \
    } while (0)

void assert_contains(const char *text, const char *expected_text);

/* Compares with the file tests/golden/<name>, or writes it if TRNTUNE_UPDATE_GOLDEN is set. */
void assert_golden(const char *name, const char *text);

/* How many seeds a property test tries: TRNTUNE_TEST_SEEDS, or else `usual`. */
uint64_t test_seed_count(uint64_t usual);

/* A path in a folder that is removed when the test program ends. */
const char *scratch_path(const char *name);

/* Writes the bytes there, compressed if the name ends in ".gz", and returns the path. */
const char *scratch_file(const char *name, const void *bytes, size_t size);
const char *scratch_text(const char *name, const char *text);

#endif
