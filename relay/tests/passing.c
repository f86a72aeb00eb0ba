/* However passive mode cuts the bytes into runs, the stream cipher makes the
 * same of them. The arguments are its path and a key file. */
#include <gcrypt.h>
#include <string.h>

#include "core/pass.h"
#include "core/util.h"
#include "unit/check.h"

#define SIZE 4096

static void pass_in_runs(struct stack *stack, enum storm_op op, uint64_t offset,
                         uint8_t *data, unsigned *seed)
{
    for (size_t end = SIZE, length; end > 0; end -= length) {
        length = 1 + rand_r(seed) % MIN(end, 200);
        stack_pass(stack, op, offset + end - length, data + end - length,
                   length);
    }
}

int main(int argc, char **argv)
{
    static const struct storm_service *const no_builtins[] = {NULL};
    static struct storm_disk volume;
    static struct stack stack = {.builtins = no_builtins, .volume = &volume};
    struct storm_error error;
    char *spec;

    gcry_check_version(NULL);
    CHECK(asprintf(&spec, "%s,key-file=%s", argv[1], argv[2]) > 0);
    CHECK(stack_add(&stack, spec, &error) == 0);
    CHECK(stack_check_passive(&stack, &error) == 0);
    CHECK(stack_create(&stack, &error) == 0);

    for (unsigned round = 0, seed = 1; round < 100; round++) {
        uint64_t offset = (UINT64_C(1) << round % 60) + round;
        uint8_t whole[SIZE] = {0}, cut[SIZE] = {0};

        stack_pass(&stack, STORM_WRITE, offset, whole, SIZE);
        pass_in_runs(&stack, STORM_WRITE, offset, cut, &seed);
        CHECK(!is_zero(whole, SIZE) && !memcmp(whole, cut, SIZE));
        pass_in_runs(&stack, STORM_READ, offset, cut, &seed);
        CHECK(is_zero(cut, SIZE));
    }
    stack_destroy(&stack);
    free(spec);
}
