/* Pulls chunks through zlib, which passes plain files through, and then through iconv if the
 * first bytes show UTF-16 or UTF-32. */
#include "base/input.h"

#include "base/encoding.h"
#include "base/limits.h"
#include "base/numeric.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { CHUNK_BYTES = 256 << 10, SAMPLE_BYTES = 256, UNMEASURED_BYTES = 128 << 20 };

struct input {
    char *path;
    gzFile file;
    char encoding[ENCODING_NAME_SIZE];
    bool is_wide; /* otherwise the bytes pass unchanged, since they may not be text */
    iconv_t converter;
    uint64_t total_bytes;
    size_t carried; /* bytes of a character that the last chunk cut, at the start of `raw` */
    const char *chunk;
    size_t chunk_size; /* 0 once it has been consumed */
    char raw[CHUNK_BYTES];
    char decoded[2 * CHUNK_BYTES];
};

/* What gets passed by mistake, told by its first bytes. */
#define MAGIC(literal) literal, sizeof(literal) - 1
static const struct {
    const char *bytes;
    size_t size;
    const char *advice;
} foreign_formats[] = {
    {MAGIC("PK\3\4"), "a zip archive (.zip, .xlsx or .npz); unpack it, or save it as CSV or .npy"},
    {MAGIC("\xD0\xCF\x11\xE0"), "an Excel workbook; save it as CSV"},
    {MAGIC("\xFD\x37zXZ\0"), "compressed with xz; unpack it, or use gzip"},
    {MAGIC("\x28\xB5\x2F\xFD"), "compressed with zstd; unpack it, or use gzip"},
    {MAGIC("BZh91AY&SY"), "compressed with bzip2; unpack it, or use gzip"},
    {MAGIC("{\\rtf"), "rich text; save it as plain text"},
    {MAGIC("version https://git-lfs"), "a Git LFS pointer; fetch the file with `git lfs pull`"},
    {MAGIC("\0\0\0\0\0\0\0\0"), "blank at its start, as a crash or a failed copy leaves it"},
};

static bool check_format(const input *in, size_t size, trn_error *error) {
    for (size_t i = 0; i < COUNT_OF(foreign_formats); i++) {
        if (size >= foreign_formats[i].size &&
            memcmp(in->raw, foreign_formats[i].bytes, foreign_formats[i].size) == 0)
            return error_set(error, "%s: the file is %s", in->path, foreign_formats[i].advice);
    }
    return true;
}

static bool refuse_size(const char *path, trn_error *error) {
    return error_set(error, "%s: larger than the limit of %d GiB", path,
                     (int)(LIMIT_INPUT_BYTES >> 30));
}

static bool read_raw(input *in, size_t *size, trn_error *error) {
    int got = gzread(in->file, in->raw + in->carried, (unsigned)(CHUNK_BYTES - in->carried));
    int code = Z_OK;
    gzerror(in->file, &code);
    if (code == Z_ERRNO)
        return error_errno(error, "%s: cannot read", in->path);
    if (got < 0 || code != Z_OK)
        return error_set(error, "%s: the gzip data is %s", in->path,
                         code == Z_BUF_ERROR ? "cut off" : "damaged");
    if (got == 0 && in->carried)
        return error_set(error, "%s: the %s text is cut off within a character", in->path,
                         in->encoding);
    in->total_bytes += (uint64_t)got;
    *size = in->carried + (size_t)got;
    return in->total_bytes <= LIMIT_INPUT_BYTES || refuse_size(in->path, error);
}

static bool decode(input *in, size_t size, trn_error *error) {
    char *bytes = in->raw, *out = in->decoded;
    size_t room = sizeof in->decoded;
    if (iconv(in->converter, &bytes, &size, &out, &room) == (size_t)-1 && errno != EINVAL)
        return error_set(error, "%s: not valid %s at byte %llu", in->path, in->encoding,
                         (unsigned long long)(in->total_bytes - size));
    memmove(in->raw, bytes, size);
    in->carried = size;
    in->chunk = in->decoded;
    in->chunk_size = (size_t)(out - in->decoded);
    return true;
}

static bool start_decoding(input *in, size_t size, trn_error *error) {
    if (!check_format(in, size, error))
        return false;
    encoding_of(in->raw, MIN(size, SAMPLE_BYTES), in->encoding);
    if (strncmp(in->encoding, "UTF-16", 6) != 0 && strncmp(in->encoding, "UTF-32", 6) != 0)
        return true;
    in->converter = iconv_open("UTF-8", in->encoding);
    in->is_wide = (intptr_t)in->converter != -1;
    return in->is_wide || error_errno(error, "%s: cannot convert from %s", in->path, in->encoding);
}

static void skip_byte_order_mark(input *in) {
    if (in->chunk_size >= 3 && memcmp(in->chunk, u8"\uFEFF", 3) == 0) {
        in->chunk += 3;
        in->chunk_size -= 3;
    }
}

static bool fill(input *in, trn_error *error) {
    do {
        bool first = in->total_bytes == 0;
        size_t size = 0;
        if (!read_raw(in, &size, error) || (first && !start_decoding(in, size, error)))
            return false;
        in->chunk = in->raw;
        in->chunk_size = size;
        if (in->is_wide && !decode(in, size, error))
            return false;
        if (first)
            skip_byte_order_mark(in);
    } while (in->chunk_size == 0 && in->carried);
    return true;
}

static bool check_file(int descriptor, const char *path, trn_error *error) {
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return error_errno(error, "%s: cannot open", path);
    if (S_ISDIR(status.st_mode))
        return error_set(error, "%s: is a folder, not a file", path);
    return (uint64_t)status.st_size <= LIMIT_INPUT_BYTES || refuse_size(path, error);
}

input *input_open(const char *path, trn_error *error) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        error_errno(error, "%s: cannot open", path);
        return NULL;
    }
    input *in = NULL;
    if (check_file(descriptor, path, error)) {
        in = malloc(sizeof *in); /* clearing its buffers would take longer than a small file */
        if (in)
            memset(in, 0, offsetof(input, raw));
        if (in && (in->path = strdup(path)) && (in->file = gzdopen(descriptor, "rb"))) {
            gzbuffer(in->file, CHUNK_BYTES / 4);
            return in;
        }
        error_no_memory(error);
    }
    close(descriptor);
    input_close(in);
    return NULL;
}

void input_close(input *in) {
    if (!in)
        return;
    if (in->file)
        gzclose(in->file);
    if (in->is_wide)
        iconv_close(in->converter);
    free(in->path);
    free(in);
}

const char *input_path(const input *in) {
    return in->path;
}

bool input_peek(input *in, const char **bytes, size_t *size, trn_error *error) {
    if (in->chunk_size == 0 && !fill(in, error))
        return false;
    *bytes = in->chunk;
    *size = in->chunk_size;
    return true;
}

bool input_next(input *in, const char **bytes, size_t *size, trn_error *error) {
    if (!input_peek(in, bytes, size, error))
        return false;
    in->chunk_size = 0;
    return true;
}

/* Inflates the file a second time and keeps nothing, so that one past the limit is refused before
 * it fills the memory. */
static bool check_inflated_size(const input *in, trn_error *error) {
    enum { DEFLATE_BEST_RATIO = 1032 };
    struct stat status;
    if (gzdirect(in->file) || stat(in->path, &status) != 0 || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_size <= LIMIT_INPUT_BYTES / DEFLATE_BEST_RATIO)
        return true;
    input *again = input_open(in->path, error);
    bool ok = again != NULL;
    for (size_t size = 1; ok && size > 0;)
        ok = read_raw(again, &size, error);
    input_close(again);
    return ok;
}

bool input_read_rest(input *in, buffer *contents, trn_error *error) {
    size_t size;
    bool measured = false;
    do {
        const char *bytes;
        if (!measured && in->total_bytes > UNMEASURED_BYTES &&
            !(measured = check_inflated_size(in, error)))
            return false;
        if (!input_next(in, &bytes, &size, error))
            return false;
        buffer_append(contents, bytes, size);
        if (contents->failed)
            return error_set(error, "%s: out of memory while reading", in->path);
    } while (size > 0);
    return true;
}

bool input_read_file(const char *path, buffer *contents, trn_error *error) {
    input *in = input_open(path, error);
    bool ok = in && input_read_rest(in, contents, error);
    input_close(in);
    if (!ok)
        buffer_free(contents);
    return ok;
}
