/* The least that a plugin can be. */
#include <storm/service.h>

static int create(struct storm_stage *stage, void **self,
                  struct storm_error *error)
{
    *self = storm_stage_below(stage);
    return 0;
}

static void submit(void *below, struct storm_io *io)
{
    storm_io_forward(below, io);
}

static void destroy(void *below)
{
}

const struct storm_service storm_plugin = {
    .abi_major = STORM_ABI_MAJOR,
    .size = sizeof(struct storm_service),
    .name = "minimal",
    .ops = STORM_BASIC_OPS,
    .create = create,
    .submit = submit,
    .destroy = destroy,
};
