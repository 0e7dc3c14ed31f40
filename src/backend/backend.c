/* The whole backend, for callers that have no pass table of their own. */
#include "backend/backend.h"

#include "bir/verify.h"

bool backend_check_instructions(bir_program **program, const backend_context *context,
                                trn_error *error) {
    (void)context;
    return bir_verify_instructions(*program, error);
}

bool backend_compile(bir_program **program, const backend_context *context, trn_error *error) {
#define BACKEND_PASS(name)                        \
    if (!backend_##name(program, context, error)) \
        return false;
#define BACKEND_UNROLLED
#include "backend/passes.def"
#undef BACKEND_UNROLLED
#undef BACKEND_PASS
    return true;
}
