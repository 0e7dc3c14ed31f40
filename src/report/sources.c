/* Copies the source lines that a report shows. A program may name any file as its source, and a
 * report gets passed around, so only the kinds of file that are really sources are opened. */
#include "base/input.h"
#include "base/json_build.h"
#include "base/numeric.h"
#include "base/path.h"
#include "report/report.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_FILE_BYTES = 64 << 20, MOST_FILES = 64, MOST_LINE_BYTES = 2000, CONTEXT_LINES = 8 };

static void want_line(json_t *wanted, const char *file, size_t length, json_int_t line) {
    if (length == 0)
        return;
    if (!json_object_getn(wanted, file, length) && json_object_size(wanted) < MOST_FILES)
        json_object_setn_new(wanted, file, length, json_array());
    json_array_append_new(json_object_getn(wanted, file, length), json_integer(line));
}

/* `place` counts if it is "file:line". */
static void want_place(json_t *wanted, const json_t *place) {
    const char *text = json_string_value(place), *colon = text ? strrchr(text, ':') : NULL;
    char *end;
    long line = colon ? strtol(colon + 1, &end, 10) : 0;
    if (line > 0 && !*end)
        want_line(wanted, text, (size_t)(colon - text), line);
}

void report_want_lines(json_t *wanted, const json_t *answer) {
    static const char *const lists[] = {"lines", "problems", "findings", "changes", "left"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        size_t index;
        const json_t *entry;
        json_array_foreach (json_object_get(answer, lists[i]), index, entry) {
            const json_t *file = json_object_get(entry, "file");
            want_line(wanted, json_string_value(file), json_string_length(file),
                      json_integer_value(json_object_get(entry, "line")));
            want_place(wanted, json_object_get(entry, "where"));
            want_place(wanted, json_object_get(entry, "called_from"));
        }
    }
}

static bool may_read(const char *path, const char *input_path) {
    struct stat file, given;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && file.st_size <= MOST_FILE_BYTES &&
           (path_has_suffix(path, ".py") ||
            (stat(input_path, &given) == 0 && given.st_dev == file.st_dev &&
             given.st_ino == file.st_ino));
}

/* A graph from another folder or machine may have brought its source along. */
static bool read_source(const char *path, const char *input_path, buffer *text) {
    path_buffer beside;
    int folder_size = (int)(path_name(input_path) - input_path);
    if (!path_exists(path) &&
        path_format(&beside, NULL, "%.*s%s", folder_size, input_path, path_name(path)))
        path = beside.text;
    return may_read(path, input_path) && input_read_text(path, text, NULL);
}

/* Marks the wanted lines, and those around them. */
static bool *lines_to_show(const json_t *numbers, size_t line_count) {
    bool *shown = calloc(line_count + 1, sizeof *shown);
    size_t index;
    const json_t *number;
    json_array_foreach (numbers, index, number) {
        size_t wanted = (size_t)json_integer_value(number);
        size_t last = MIN(wanted + CONTEXT_LINES, line_count);
        for (size_t line = wanted - MIN(wanted, CONTEXT_LINES); shown && line <= last; line++)
            shown[line] = true;
    }
    return shown;
}

/* [[number, text], ...] */
static json_t *excerpt_json(const json_t *numbers, char *text) {
    size_t line_count = 1;
    for (const char *at = text; (at = strchr(at, '\n')) && *++at;)
        line_count++;
    bool *shown = lines_to_show(numbers, line_count);
    json_t *lines = shown ? json_array() : NULL;
    for (size_t number = 1; shown && number <= line_count; number++) {
        char *line = strsep(&text, "\n");
        size_t length = MIN(strlen(line), MOST_LINE_BYTES);
        while (length > 0 && (line[length] & 0xC0) == 0x80) /* inside a UTF-8 character */
            length--;
        line[length] = '\0';
        if (shown[number])
            json_append(&lines, json_pack("[I o]", (json_int_t)number, json_text(line)));
    }
    free(shown);
    return lines;
}

json_t *report_sources(json_t *wanted, const char *input_path) {
    json_t *files = wanted ? json_array() : NULL, *numbers;
    const char *path;
    json_object_foreach (wanted, path, numbers) {
        buffer text = {0};
        if (read_source(path, input_path, &text) && text.data)
            json_append(&files, json_pack("{so so}", "file", json_text(path), "lines",
                                          excerpt_json(numbers, text.data)));
        buffer_free(&text);
    }
    return files;
}
