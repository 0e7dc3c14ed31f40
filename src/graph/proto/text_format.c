/* Turns protobuf's text format (https://protobuf.dev/reference/protobuf/textformat-spec) into its
 * binary one, in the context's work buffer. */
#include "graph/proto/text_format.h"

#include "graph/scanner.h"

#include <string.h>

enum { VARINT = 0, FIXED64 = 1, LENGTH_PREFIXED = 2, FIXED32 = 5, LENGTH_BYTES = 5 };

typedef struct {
    scanner s;
    buffer *out;
    const ProtobufCMessageDescriptor *tracked;
    proto_encoding result;
} encoder;

static void put_varint(encoder *e, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        buffer_append(e->out, &(uint8_t){(uint8_t)(value | 0x80)}, 1);
    buffer_append(e->out, &(uint8_t){(uint8_t)value}, 1);
}

static void put_tag(encoder *e, const ProtobufCFieldDescriptor *field, int wire_type) {
    put_varint(e, (uint64_t)field->id << 3 | (uint64_t)wire_type);
}

/* The length is not known yet, so it gets a varint of fixed width. Returns where the contents
 * start. */
static size_t open_length(encoder *e, const ProtobufCFieldDescriptor *field) {
    put_tag(e, field, LENGTH_PREFIXED);
    buffer_append(e->out, (uint8_t[LENGTH_BYTES]){0}, LENGTH_BYTES);
    return e->out->size;
}

static void close_length(encoder *e, size_t start) {
    if (e->out->failed || e->out->size > INT32_MAX)
        graph_fail(e->s.context, "the module is too large for a protobuf message");
    size_t length = e->out->size - start;
    for (int i = 0; i < LENGTH_BYTES; i++, length >>= 7)
        e->out->data[start - LENGTH_BYTES + i] =
            (char)((length & 0x7F) | (i + 1 < LENGTH_BYTES ? 0x80 : 0));
}

static bool at_string(scanner *s) {
    return scan_peek(s) == '"' || scan_peek(s) == '\'';
}

static bool at_message(scanner *s) {
    return scan_peek(s) == '{' || scan_peek(s) == '<';
}

static void skip_value(scanner *s) {
    if (at_message(s) || scan_peek(s) == '[')
        scan_skip_group(s);
    else if (!at_string(s))
        s->at += strspn((scan_word(s, "a value"), s->at), "+0123456789"); /* the rest of 1e+06 */
    while (at_string(s))
        scan_string(s, NULL);
}

static uint64_t integer(scanner *s, const ProtobufCFieldDescriptor *field) {
    if (field->type == PROTOBUF_C_TYPE_ENUM && scan_at_word(s)) {
        const ProtobufCEnumValue *value =
            protobuf_c_enum_descriptor_get_value_by_name(field->descriptor, scan_word(s, "a name"));
        return value ? (uint64_t)value->value : 0;
    }
    if (field->type == PROTOBUF_C_TYPE_BOOL && scan_at_word(s))
        return (scan_word(s, "true or false")[0] | ' ') == 't';
    if (!scan_at_number(s))
        scan_expected(s, GRAPH_FORMAT(s->context, "an integer for %s", field->name));
    char *end;
    uint64_t value = strtoull(s->at, &end, 0);
    s->at = end;
    return value;
}

static void fields(encoder *e, const ProtobufCMessageDescriptor *message, const char *close);

static void nested(encoder *e, const ProtobufCMessageDescriptor *message) {
    scanner *s = &e->s;
    if (!at_message(s))
        scan_expected(s, "'{'");
    if (message == e->tracked)
        GRAPH_PUSH(s->context, e->result.places, e->result.place_count, {s->at, scan_line(s)});
    scan_enter(s);
    fields(e, message, *s->at++ == '{' ? "}" : ">");
    scan_leave(s);
}

static void value(encoder *e, const ProtobufCMessageDescriptor *message,
                  const ProtobufCFieldDescriptor *field) {
    scanner *s = &e->s;
    if (field->type == PROTOBUF_C_TYPE_MESSAGE ||
        (field->type == PROTOBUF_C_TYPE_BYTES && field->label == PROTOBUF_C_LABEL_REPEATED)) {
        /* Repeated bytes stand for messages of the enclosing type: see Shape in hlo.proto. */
        size_t start = open_length(e, field);
        nested(e, field->descriptor ? field->descriptor : message);
        close_length(e, start);
    } else if (field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_BYTES) {
        size_t start = open_length(e, field), size;
        do {
            const char *piece = scan_string(s, &size);
            buffer_append(e->out, piece, size);
        } while (at_string(s));
        close_length(e, start);
    } else if (field->type == PROTOBUF_C_TYPE_FLOAT || field->type == PROTOBUF_C_TYPE_DOUBLE) {
        double number = scan_number(s);
        s->at += *s->at == 'f' || *s->at == 'F';
        bool is_float = field->type == PROTOBUF_C_TYPE_FLOAT;
        put_tag(e, field, is_float ? FIXED32 : FIXED64);
        if (is_float)
            buffer_append(e->out, &(float){(float)number}, sizeof(float));
        else
            buffer_append(e->out, &number, sizeof number);
    } else {
        put_tag(e, field, VARINT);
        put_varint(e, integer(s, field));
    }
}

/* Up to `close`, or to the end of the text if that is NULL. */
static void fields(encoder *e, const ProtobufCMessageDescriptor *message, const char *close) {
    scanner *s = &e->s;
    while (close ? !scan_accept(s, close) : scan_peek(s) != 0) {
        const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field_by_name(
            message, scan_word(s, close ? "a field or a closing brace" : "a field"));
        if (!scan_accept(s, ":") && !at_message(s) && scan_peek(s) != '[')
            scan_expected(s, "':' or '{'");
        if (!field) {
            skip_value(s);
        } else if (scan_peek(s) == '[') {
            SCAN_FOREACH (s, "[", "]")
                value(e, message, field);
        } else {
            value(e, message, field);
        }
        if (!scan_accept(s, ","))
            scan_accept(s, ";");
    }
}

proto_encoding proto_encode_text(graph_context *context, const ProtobufCMessageDescriptor *root,
                                 const ProtobufCMessageDescriptor *tracked) {
    encoder e = {scan_start(context, SCAN_PROTO), &context->work, tracked, {0}};
    buffer_clear(e.out);
    fields(&e, root, NULL);
    scan_expect_end(&e.s);
    if (e.out->failed)
        graph_fail(context, "out of memory");
    e.result.bytes = GRAPH_COPY(context, buffer_text(e.out), e.out->size);
    e.result.size = e.out->size;
    return e.result;
}
