/* Passive mode, between an initiator and a storage that both say anything. The
 * service is shown no byte outside the volume, and each end is sent only PDUs
 * that are well formed.
 *
 * The input is steps: a byte that is odd for the storage, and a PDU.
 */
#include <sys/socket.h>
#include <unistd.h>

#include "passive/passive.h"
#include "rig.h"

#define VOLUME_SIZE MIB

static struct storm_disk volume;
static struct leg leg;

static void pass(void *self, enum storm_op op, uint64_t offset, void *data,
                 size_t length)
{
    REQUIRE(offset < volume.geometry.size &&
            length <= volume.geometry.size - offset);
    memset(data, op, length);
}

static void open_stack(struct stack *stack)
{
    static const struct storm_service filler = {
        STORM_ABI, .name = "filler", .traits = STORM_TRANSFORMS, .pass = pass};
    static const struct storm_service *const builtins[] = {&filler, NULL};
    struct storm_error error;

    volume = (struct storm_disk){.geometry = {VOLUME_SIZE, 512, 0}};
    *stack = (struct stack){.builtins = builtins, .volume = &volume};
    REQUIRE(stack_add(stack, "filler", &error) == 0 &&
            stack_create(stack, &error) == 0 &&
            stack_open(stack, false, &error) == 0);
    stack_start(stack);
}

/* Where the leg would have logged in. The kernel picks an abstract name. */
static int listen_as_storage(void)
{
    struct sockaddr *address = (struct sockaddr *)&leg.initiator.peer;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);

    address->sa_family = AF_UNIX;
    leg.initiator.peer_length = sizeof leg.initiator.peer;
    REQUIRE(bind(fd, address, sizeof(sa_family_t)) == 0 && listen(fd, 1) == 0 &&
            getsockname(fd, address, &leg.initiator.peer_length) == 0);
    return fd;
}

static int receive(struct wire *wire, const uint8_t *header,
                   const uint8_t *data, struct storm_error *error)
{
    return 0;
}

static void open_end(struct wire *wire, int socket)
{
    static const struct wire_handler handler = {
        .place = peer_place, .receive = receive, .ended = peer_ended};

    wire->handler = &handler;
    wire->max_data_length = wire->max_backlog = OUR_SEGMENT_LENGTH;
    wire_open(wire, socket);
}

static void stopped(void *context)
{
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static struct stack stack;
    struct target target = {.name = "iqn.test:disk"};
    struct passive passive = {
        .target = &target, .leg = &leg, .export = {&stack, 1}};
    struct input input = {bytes, size};
    struct wire ends[2] = {0};
    struct passage *passage;
    int listener = listen_as_storage(), pair[2], dialled;

    open_stack(&stack);
    target_init(&target);
    passive_init(&passive);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    open_end(&ends[0], pair[0]);
    passive_accept(&passive, pair[1]);

    while (input.size && (passage = TAILQ_FIRST(&passive.passages))) {
        size_t from = take_byte(&input) % 2;

        if ((dialled = accept4(listener, NULL, NULL, SOCK_NONBLOCK)) >= 0)
            open_end(&ends[1], dialled);
        if (passage->state == PASSAGE_WAITING) {
            struct framing framing = passage->negotiation.framing;

            ends[0].header_digest = ends[1].header_digest =
                framing.header_digest;
            ends[0].data_digest = ends[1].data_digest = framing.data_digest;
            passage_open(passage);
        }
        settle(&ends[1]);
        if (!ends[from].watch.open)
            break;
        take_pdu(&input, &ends[from]);
        settle(&ends[!from]);
    }

    passive_stop(&passive, stopped, NULL);
    target_stop(&target, stopped, NULL);
    pass_time(60000);
    REQUIRE(TAILQ_EMPTY(&passive.passages));
    timer_stop(&passive.poll);
    wire_close(&ends[0]);
    wire_close(&ends[1]);
    close(listener);
    stack_destroy(&stack);
    return 0;
}
