/* Command lines as lists of words, and as a POSIX shell spells them. Nothing is ever expanded. */
#ifndef TRNTUNE_BASE_WORDS_H
#define TRNTUNE_BASE_WORDS_H

#include "base/arena.h"
#include "base/buffer.h"

/* A zeroed list is empty. Like a buffer, it notes a lack of memory in `failed`. */
typedef struct words {
    const char **items; /* ends with NULL once a word has been added, so it serves as argv */
    size_t count, capacity;
    arena memory;
    bool failed;
} words;

/* These copy their text. `more` ends with NULL. */
void words_add(words *list, const char *word);
void words_add_all(words *list, const char *const *more);
void words_format(words *list, const char *format, ...) PRINTF_LIKE(2);
words words_copy(const words *list);
void words_free(words *list);

/* Appends the words of `text`, undoing quotes and backslashes. */
bool words_split(words *list, const char *text, size_t size, trn_error *error);

/* Appends text that a shell reads back as that word, or as those words. */
void words_quote(buffer *out, const char *word);
void words_join(buffer *out, const char *const *argv);

#endif
