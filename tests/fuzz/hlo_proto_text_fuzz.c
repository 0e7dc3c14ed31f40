/* Fuzzes the reader of HLO protobuf in text format. */
#include "graph_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    return fuzz_graph_reader(hlo_read_proto_text, bytes, size);
}
