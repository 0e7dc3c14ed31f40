/* Splitting and quoting words as a POSIX shell does. */
#include "base/words.h"

#include "base/vec.h"

#include <string.h>

void words_add(words *list, const char *word) {
    const char *copy = arena_string(&list->memory, word);
    if (!copy || !VEC_RESERVE(list, list->count + 2)) {
        list->failed = true;
        return;
    }
    list->items[list->count++] = copy;
    list->items[list->count] = NULL;
}

void words_add_all(words *list, const char *const *more) {
    for (; more && *more; more++)
        words_add(list, *more);
}

void words_format(words *list, const char *format, ...) {
    buffer word = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&word, format, arguments);
    va_end(arguments);
    list->failed |= word.failed;
    words_add(list, buffer_text(&word));
    buffer_free(&word);
}

words words_copy(const words *list) {
    words copy = {.failed = list->failed};
    for (size_t i = 0; i < list->count; i++)
        words_add(&copy, list->items[i]);
    return copy;
}

void words_free(words *list) {
    VEC_FREE(list);
    arena_free(&list->memory);
    list->failed = false;
}

static bool is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

/* Returns the quote that was left open, or 0. */
static char read_word(const char **cursor, const char *end, buffer *word) {
    char quote = 0;
    const char *at = *cursor;
    for (; at < end && (quote || !is_blank(*at)); at++) {
        bool escapes =
            *at == '\\' && at + 1 < end && quote != '\'' && (!quote || strchr("$`\"\\", at[1]));
        if (escapes)
            buffer_append(word, ++at, 1);
        else if (quote && *at == quote)
            quote = 0;
        else if (!quote && (*at == '\'' || *at == '"'))
            quote = *at;
        else
            buffer_append(word, at, 1);
    }
    *cursor = at;
    return quote;
}

bool words_split(words *list, const char *text, size_t size, trn_error *error) {
    buffer word = {0};
    char open_quote = 0;
    for (const char *at = text, *end = text + size; at < end;) {
        if (is_blank(*at)) {
            at++;
            continue;
        }
        buffer_clear(&word);
        open_quote = read_word(&at, end, &word);
        list->failed |= word.failed;
        words_add(list, buffer_text(&word));
    }
    buffer_free(&word);
    if (open_quote)
        return error_set(error, "the quote %c is never closed", open_quote);
    return !list->failed || error_no_memory(error);
}

void words_quote(buffer *out, const char *word) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-";
    if (*word && !word[strspn(word, plain)]) {
        buffer_add(out, word);
        return;
    }
    buffer_add(out, "'");
    for (; *word; word++) {
        if (*word == '\'')
            buffer_add(out, "'\\''");
        else
            buffer_append(out, word, 1);
    }
    buffer_add(out, "'");
}

void words_join(buffer *out, const char *const *argv) {
    for (const char *const *word = argv; word && *word; word++) {
        if (word != argv)
            buffer_add(out, " ");
        words_quote(out, *word);
    }
}
