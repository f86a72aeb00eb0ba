/* Arrays that grow. One that is all zeroes is empty. */
#pragma once

#include "view/parse.h"

#define VECTOR(type)                                                           \
    struct {                                                                   \
        type *at;                                                              \
        size_t count;                                                          \
    }

/* Moves the items: pointers to them do not last. */
#define PUSH(vector, ...) APPEND((vector).at, (vector).count, __VA_ARGS__)

#define EACH(item, vector)                                                     \
    for (typeof(&*(vector).at) item = (vector).at;                             \
         item && item < (vector).at + (vector).count; item++)

#define SORT(vector, compare)                                                  \
    ((vector).count > 1                                                        \
         ? qsort((vector).at, (vector).count, sizeof *(vector).at, compare)    \
         : (void)0)

#define BYTES(vector) ((vector).count * sizeof *(vector).at)
#define CLEAR(vector)                                                          \
    (free((vector).at), (vector).at = NULL, (vector).count = 0)

/* For the functions that SORT is given. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))
