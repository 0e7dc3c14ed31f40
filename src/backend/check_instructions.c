/* Holds each instruction to the rules of the chip, ahead of the passes that rely on them. */
#include "backend/backend.h"

#include "bir/verify.h"

bool backend_check_instructions(bir_program **program, const backend_context *context,
                                trn_error *error) {
    (void)context;
    return bir_verify_instructions(*program, error);
}
