#include "guest/memory.h"

#include "guest/code.h"
#include "machine.h"
#include "util.h"

static uint64_t reads;
static struct {
    uint64_t address, length;
    uint8_t bytes[1024];
} fetched;

void memory_begin_stop(void)
{
    reads = fetched.length = 0;
}

bool memory_is_spent(void)
{
    return reads > MAX_READS;
}

static bool may_read(size_t length)
{
    reads += 1 + (MAX(length, 1) - 1) / MACHINE_PAGE;
    return !memory_is_spent();
}

bool kernel_read(uint64_t address, void *data, size_t length)
{
    uint64_t within = address - fetched.address;

    if (!may_read(length) || !is_kernel_address(address))
        return false;
    if (within >= fetched.length || length > fetched.length - within)
        return machine_read(address, data, length);
    memcpy(data, &fetched.bytes[within], length);
    return true;
}

bool user_read(uint64_t address, void *data, size_t length)
{
    return may_read(length) && !is_kernel_address(address) &&
           machine_read(address, data, length);
}

bool user_text(uint64_t address, char *text, size_t room)
{
    for (size_t at = 0, step; at < room; at += step) {
        step = MIN(room - at, MACHINE_PAGE - (address + at) % MACHINE_PAGE);
        if (!user_read(address + at, text + at, step))
            return false;
        if (memchr(text + at, 0, step))
            return true;
    }
    return false;
}

uint64_t kernel_word(uint64_t address)
{
    uint64_t word;
    return kernel_read(address, &word, sizeof word) ? word : 0;
}

void kernel_prefetch(uint64_t address, size_t length)
{
    length = MIN(length, sizeof fetched.bytes);
    fetched.address = address;
    fetched.length = 0;
    if (kernel_read(address, fetched.bytes, length))
        fetched.length = length;
}
