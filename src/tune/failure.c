/* Reading why a program failed out of its stderr. */
#include "tune/failure.h"

#include <errno.h>
#include <string.h>
#include <sys/statvfs.h>

#define LONGEST_CAUSE 300

static const char own_prefix[] = "trntune: error: ";

/* Our own error, or else the last line that speaks of one, or else the last line. */
static const char *telling_line(const char *text) {
    const char *line = NULL;
    int best = 0;
    for (const char *at = text; *(at += strspn(at, " \t\r\n"));) {
        size_t length = strcspn(at, "\r\n");
        bool is_error = memmem(at, length, "rror", 4) || memmem(at, length, "ERROR", 5);
        int rank = strncmp(at, own_prefix, strlen(own_prefix)) == 0 ? 2 : is_error;
        line = rank >= best ? at : line;
        best = rank > best ? rank : best;
        at += length;
    }
    return line;
}

void tune_describe_failure(const process_result *result, buffer *out) {
    const char *line =
        result->end == PROCESS_EXITED ? telling_line(buffer_text(&result->err)) : NULL;
    if (line && strncmp(line, own_prefix, strlen(own_prefix)) == 0) {
        line += strlen(own_prefix);
    } else {
        process_describe(result, out);
        buffer_add(out, line ? ": " : "");
    }
    for (size_t i = 0; line && i < LONGEST_CAUSE && line[i] && !strchr("\r\n", line[i]); i++)
        buffer_append(out, (unsigned char)line[i] < ' ' ? " " : &line[i], 1);
}

static bool follows(const char *text, const char *at, const char *before) {
    size_t length = strlen(before);
    return (size_t)(at - text) >= length && strncmp(at - length, before, length) == 0;
}

void tune_failure_key(const char *cause, buffer *key) {
    for (const char *at = cause; *at;) {
        size_t digits = strspn(at, "0123456789");
        if (!digits || follows(cause, at, ".py:") || follows(cause, at, "exit status "))
            buffer_append(key, at, digits ? digits : 1);
        at += digits ? digits : 1;
    }
}

bool tune_lacked_room(const process_result *result, const char *folder) {
    const char *said = buffer_text(&result->err);
    struct statvfs disk;
    return strstr(said, strerrordesc_np(ENOSPC)) || strstr(said, strerrordesc_np(EDQUOT)) ||
           (statvfs(folder, &disk) == 0 && disk.f_blocks > 0 && disk.f_bavail == 0);
}
