/* Reads `neuron-explorer view --output-format json` as a stream, since such files run to gigabytes.
 *
 *     {"instruction": [{"opcode": "ACTIVATE", "label": "Scalar", "duration": 248,
 *                       "operands": "... src=fp32@0x2000800[1,1,1][128,1,1] dst=fp16@0x4000[..."}],
 *      "dma": [{"transfer_size": 2048, "duration": 81, "aggregated": "no"}],
 *      "summary": [{"instance_type": "inf2.xlarge"}]}
 */
#include "base/csv.h"
#include "base/input.h"
#include "base/limits.h"
#include "base/numeric.h"
#include "cost/learned/samples.h"

#include <stdio.h>
#include <string.h>
#include <yajl/yajl_parse.h>

enum {
    RECORD_DEPTH = 3, /* the file's object, a list, and a record in it */
    PSUM_ADDRESS = 0x2000000,
    LEAST_PACKET_BYTES = 8 /* a shorter packet only sets a semaphore */
};

enum { OPCODE, LABEL, OPERANDS, DURATION, TRANSFER_SIZE, AGGREGATED, INSTANCE_TYPE, FIELD_COUNT };
static const char *const field_names[FIELD_COUNT] = {
    "opcode", "label", "operands", "duration", "transfer_size", "aggregated", "instance_type"};

typedef struct profile_reader {
    learned_samples *samples;
    trn_error *error;
    const target *chip;
    int depth;
    char section[32];
    int field; /* that the next value belongs to, or FIELD_COUNT */
    char fields[FIELD_COUNT][512];
    bool has_instructions;
} profile_reader;

typedef struct profile_operand {
    char dtype[24];
    double elements;
    bool in_psum;
} profile_operand;

/* " NAME=dtype@0xADDRESS[steps][counts]", where the name may end in a digit. */
static profile_operand find_operand(const char *operands, const char *name) {
    profile_operand found = {0};
    for (const char *at = operands; (at = strstr(at, name)); at++) {
        const char *value = at + strlen(name);
        value += *value >= '0' && *value <= '9';
        size_t length = strcspn(value, "@ ");
        const char *counts = strstr(value, "][");
        if (*value != '=' || value[length] != '@' || !counts)
            continue;
        found.in_psum |= strtoull(value + length + 1, NULL, 16) >= PSUM_ADDRESS;
        if (found.elements > 0)
            continue;
        snprintf(found.dtype, sizeof found.dtype, "%.*s", (int)length - 1, value + 1);
        char *end = (char *)counts + 1;
        for (found.elements = 1; *end == '[' || *end == ',';)
            found.elements *= (double)strtoul(end + 1, &end, 10);
    }
    return found;
}

/* 0, which no sample may have, unless the field is a number and nothing else. */
static double number_in(const profile_reader *reader, int field) {
    double number;
    return csv_number(reader->fields[field], &number) ? number : 0;
}

static bool add_instruction(profile_reader *reader) {
    profile_operand in = find_operand(reader->fields[OPERANDS], "src");
    profile_operand out = find_operand(reader->fields[OPERANDS], "dst");
    sample_text text = {.engine = reader->fields[LABEL],
                        .instruction = reader->fields[OPCODE],
                        .in_dtype = in.dtype,
                        .out_dtype = out.dtype,
                        .from_psum = in.in_psum,
                        .size = MAX(in.elements, out.elements),
                        .ns = number_in(reader, DURATION)};
    return samples_add(reader->samples, NULL, &text, reader->error);
}

static bool add_packet(profile_reader *reader) {
    sample_text text = {.instruction = "packet",
                        .size = number_in(reader, TRANSFER_SIZE),
                        .ns = number_in(reader, DURATION)};
    if (text.size < LEAST_PACKET_BYTES || strcmp(reader->fields[AGGREGATED], "yes") == 0)
        return true;
    return samples_add(reader->samples, NULL, &text, reader->error);
}

static bool end_record(profile_reader *reader) {
    if (strcmp(reader->section, "instruction") == 0)
        return add_instruction(reader);
    if (strcmp(reader->section, "dma") == 0)
        return add_packet(reader);
    char *instance = reader->fields[INSTANCE_TYPE];
    instance[strlen("trn2")] = 0; /* trn2u.48xlarge has the chips of trn2.48xlarge */
    if (strcmp(reader->section, "summary") == 0 && *instance)
        reader->chip = target_find(instance);
    return true;
}

static int on_number(void *context, const char *text, size_t size) {
    profile_reader *reader = context;
    if (reader->depth == RECORD_DEPTH && reader->field < FIELD_COUNT) {
        char *field = reader->fields[reader->field];
        size = MIN(size, sizeof reader->fields[0] - 1);
        memcpy(field, text, size);
        field[size] = 0;
    }
    return true;
}

static int on_string(void *context, const unsigned char *text, size_t size) {
    return on_number(context, (const char *)text, size);
}

static int on_key(void *context, const unsigned char *key, size_t size) {
    profile_reader *reader = context;
    if (reader->depth == 1) {
        snprintf(reader->section, sizeof reader->section, "%.*s", (int)MIN(size, 31), key);
        reader->has_instructions |= strcmp(reader->section, "instruction") == 0;
    }
    for (reader->field = 0; reader->field < FIELD_COUNT; reader->field++) {
        const char *name = field_names[reader->field];
        if (strlen(name) == size && memcmp(name, key, size) == 0)
            break;
    }
    return true;
}

static int on_open(void *context) {
    profile_reader *reader = context;
    if (++reader->depth == RECORD_DEPTH) {
        for (int i = 0; i < FIELD_COUNT; i++)
            reader->fields[i][0] = 0;
    }
    return reader->depth <= LIMIT_NESTING ||
           error_set(reader->error, "it nests deeper than %d", LIMIT_NESTING);
}

static int on_close(void *context) {
    profile_reader *reader = context;
    return reader->depth-- != RECORD_DEPTH || end_record(reader);
}

static bool parse(input *in, yajl_handle parser, trn_error *error) {
    for (size_t offset = 0, size = 1; size > 0; offset += size) {
        const char *bytes;
        if (!input_next(in, &bytes, &size, error))
            return false;
        yajl_status status = size ? yajl_parse(parser, (const unsigned char *)bytes, size)
                                  : yajl_complete_parse(parser);
        if (status == yajl_status_client_canceled)
            return error_prefix(error, "%s", input_path(in));
        if (status != yajl_status_ok) {
            char *cause = (char *)yajl_get_error(parser, 0, NULL, 0);
            error_set(error, "%s: byte %zu: %.*s", input_path(in),
                      offset + (size ? yajl_get_bytes_consumed(parser) : 0),
                      cause ? (int)strcspn(cause, "\n") : 0, cause ? cause : "");
            yajl_free_error(parser, (unsigned char *)cause);
            return false;
        }
    }
    return true;
}

bool samples_read_profile(const char *path, learned_samples *samples, trn_error *error) {
    static const yajl_callbacks callbacks = {
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_open,
        .yajl_map_key = on_key,
        .yajl_end_map = on_close,
        .yajl_start_array = on_open,
        .yajl_end_array = on_close,
    };
    input *in = input_open(path, error);
    if (!in)
        return false;
    size_t first = samples->list.count;
    profile_reader reader = {.samples = samples, .error = error, .field = FIELD_COUNT};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &reader);
    bool read = parser ? parse(in, parser, error) : error_no_memory(error);
    if (parser)
        yajl_free(parser);
    input_close(in);
    for (size_t i = first; i < samples->list.count; i++)
        samples->list.items[i].chip = reader.chip;
    return read && (reader.has_instructions ||
                    error_set(error,
                              "%s is JSON, but neither a neuron-explorer trace (it has no "
                              "\"instruction\" list) nor a file of measurements",
                              path));
}
