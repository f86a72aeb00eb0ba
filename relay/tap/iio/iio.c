#include "iio.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tag.h"

#define MAX_CLASS 32

#if defined __x86_64__ && defined __LP64__

/* The tag is made in its register and wiped there. Anywhere else, it might come
 * to lie in that register during another call, and name that one's class. */
static ssize_t call(long number, int fd, const void *data, size_t length,
                    off_t offset, int io_class)
{
    register long fourth __asm__("r10") = offset;
    register long fifth __asm__("r8") = io_class;
    long result = number;

    __asm__ volatile("movabs %[tag], %%rcx\n\t"
                     "add %%rcx, %%r8\n\t"
                     "syscall\n\t"
                     "xor %%r8d, %%r8d"
                     : "+a"(result), "+r"(fifth)
                     : "D"((long)fd), "S"(data), "d"(length),
                       "r"(fourth), [tag] "i"(IIO_TAG)
                     : "rcx", "r11", "cc", "memory");
    if (result >= 0)
        return result;
    errno = -result;
    return -1;
}

#else /* No tap watches such a program. */

static ssize_t call(long number, int fd, const void *data, size_t length,
                    off_t offset, int io_class)
{
    return number == SYS_read      ? read(fd, (void *)data, length)
           : number == SYS_write   ? write(fd, data, length)
           : number == SYS_pread64 ? pread(fd, (void *)data, length, offset)
                                   : pwrite(fd, data, length, offset);
}

#endif

static ssize_t checked_call(long number, int fd, const void *data,
                            size_t length, off_t offset, int io_class)
{
    if (io_class >= 0 && io_class <= MAX_CLASS)
        return call(number, fd, data, length, offset, io_class);
    errno = EINVAL;
    return -1;
}

ssize_t iread(int fd, void *data, size_t length, int io_class)
{
    return checked_call(SYS_read, fd, data, length, 0, io_class);
}

ssize_t iwrite(int fd, const void *data, size_t length, int io_class)
{
    return checked_call(SYS_write, fd, data, length, 0, io_class);
}

ssize_t ipread(int fd, void *data, size_t length, off_t offset, int io_class)
{
    return checked_call(SYS_pread64, fd, data, length, offset, io_class);
}

ssize_t ipwrite(int fd, const void *data, size_t length, off_t offset,
                int io_class)
{
    return checked_call(SYS_pwrite64, fd, data, length, offset, io_class);
}
