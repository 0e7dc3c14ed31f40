/* Brings a whole text file to one encoding and one kind of line end. */
#include "base/input.h"

#include "base/encoding.h"

#include <iconv.h>
#include <stdint.h>
#include <string.h>

/* Converts all of `text`, or fails and leaves it. */
static bool convert(buffer *text) {
    enum { MOST_GROWTH = 3 }; /* the euro sign */
    char encoding[ENCODING_NAME_SIZE];
    encoding_of(text->data, text->size, encoding);
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return false;
    buffer converted = {0};
    size_t left = text->size, room = MOST_GROWTH * text->size;
    bool ok = buffer_reserve(&converted, room);
    char *from = text->data, *to = converted.data;
    ok = ok && iconv(converter, &from, &left, &to, &room) != (size_t)-1;
    iconv_close(converter);
    buffer_free(ok ? text : &converted);
    if (ok) {
        *to = '\0';
        converted.size = (size_t)(to - converted.data);
        *text = converted;
    }
    return ok;
}

static bool is_ascii(const buffer *text) {
    unsigned char bits = 0;
    for (size_t i = 0; i < text->size; i++)
        bits |= (unsigned char)text->data[i];
    return bits < 0x80;
}

static void unify_line_ends(buffer *text) {
    char *to = text->data;
    for (const char *at = text->data; *at; at++) {
        if (*at != '\r')
            *to++ = *at;
        else if (at[1] != '\n')
            *to++ = '\n';
    }
    *to = '\0';
    text->size = (size_t)(to - text->data);
}

bool input_read_text(const char *path, buffer *text, trn_error *error) {
    if (!input_read_file(path, text, error))
        return false;
    size_t length = strlen(text->data);
    bool ok = length == text->size ||
              error_set(error, "%s: not a text file: byte %zu is zero", path, length + 1);
    if (ok && !is_ascii(text) && !convert(text))
        ok = error_set(error, "%s: the text's encoding is unknown; save it as UTF-8", path);
    if (ok)
        unify_line_ends(text);
    else
        buffer_free(text);
    return ok;
}
