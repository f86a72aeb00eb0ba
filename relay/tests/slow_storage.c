/* Preloaded into tgtd: a write of data that starts with "slow" takes a while.
 * It leaves "began" in its place meanwhile, and "ended" behind it afterwards.
 */
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

__attribute__((visibility("default"))) ssize_t
pwrite64(int fd, const void *data, size_t length, off64_t offset)
{
    __typeof__(pwrite64) *real = dlsym(RTLD_NEXT, "pwrite64");
    int is_slow = length >= 4 && !memcmp(data, "slow", 4);

    if (!is_slow)
        return real(fd, data, length, offset);
    real(fd, "began", 5, offset);
    sleep(3);

    ssize_t written = real(fd, data, length, offset);
    real(fd, "ended", 5, offset + length);
    return written;
}
