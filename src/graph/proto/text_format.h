/* Turns protobuf's text format into its binary one, so that one reader serves both. */
#ifndef TRNTUNE_GRAPH_PROTO_TEXT_FORMAT_H
#define TRNTUNE_GRAPH_PROTO_TEXT_FORMAT_H

#include "graph/context.h"

#include <protobuf-c/protobuf-c.h>

typedef struct {
    const char *at;
    int line;
} proto_place;

typedef struct {
    const uint8_t *bytes;
    size_t size;
    proto_place *places; /* of each `tracked` message in the text, in order */
    size_t place_count;
} proto_encoding;

/* Encodes the context's text, a `root` message. Fields that the descriptors lack are skipped. */
proto_encoding proto_encode_text(graph_context *context, const ProtobufCMessageDescriptor *root,
                                 const ProtobufCMessageDescriptor *tracked);

#endif
