/* Writes and reads files in each of the ways that Linux offers.
 *
 * usage: ways write|read WAY...    A file named after each way, here.
 *        ways make NAME BYTES      A file of that size, in one write.
 *
 * A file's name is the label of its content.
 */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "content.h"
#include "iio.h"

#define SIZE (256 << 10)
#define PIECES 8
#define PIECE (SIZE / PIECES)
#define ODD_SIZE (SIZE - 1000)
#define WRITTEN_CLASS 17
#define READ_CLASS 23

static _Alignas(4096) char buffer[SIZE];
static const char *name;

static char *fresh(off_t offset, size_t length)
{
    content_fill(buffer + offset, length, offset, name, random());
    return buffer + offset;
}

static void put(int fd, off_t offset, size_t length)
{
    MUST(pwrite(fd, fresh(offset, length), length, offset) == (ssize_t)length);
}

static void evict(int fd)
{
    MUST(fsync(fd) == 0 && posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0);
}

/* ---- Plain calls ---- */

static void write_small(int fd)
{
    for (size_t at = 0, length = 100; at < 20000; length = 1 + random() % 700) {
        MUST(write(fd, fresh(at, length), length) == (ssize_t)length);
        at += length;
        if (random() % 8 == 0)
            evict(fd);
    }
}

static void read_small(int fd)
{
    MUST(read(fd, buffer, 100) == 100); /* The rest comes by read-ahead. */
}

static void write_misaligned(int fd)
{
    put(fd, 0, ODD_SIZE);
    for (int i = 0; i < 24; i++) {
        if (i % 6 == 0)
            evict(fd);
        put(fd, random() % (SIZE - 9000), 1 + random() % 9000);
    }
}

static void read_misaligned(int fd)
{
    for (int i = 0; i < 12; i++)
        MUST(pread(fd, buffer, 5000, random() % (SIZE - 9000)) == 5000);
}

static void write_vectored(int fd)
{
    char *data = fresh(0, 30000);
    struct iovec parts[] = {
        {data, 1},         {data + 1, 0},
        {data + 1, 4999},  {data + 5000, 10000},
        {data + 15000, 3}, {data + 15003, 14997},
    };

    MUST(writev(fd, parts, 3) == 5000);
    MUST(pwritev(fd, &parts[3], 1, 5000) == 10000);
    MUST(pwritev2(fd, &parts[4], 2, 0, RWF_APPEND | RWF_DSYNC) == 15000);
}

static void read_vectored(int fd)
{
    struct iovec parts[] = {{buffer, 512}, {buffer + 8192, 28160}};

    MUST(fcntl(fd, F_SETFL, O_DIRECT) == 0 && readv(fd, parts, 2) == 28672);
}

static void write_direct(int fd)
{
    put(fd, 0, SIZE);
    put(fd, 4096 + 512, 1024);
    put(fd, 3 * 4096 - 512, 8192);
}

static void read_whole(int fd)
{
    while (read(fd, buffer, PIECE) > 0)
        ;
}

static void write_shared(int fd)
{
    pid_t child = fork();
    int status;

    for (int i = 0; i < 200; i++)
        MUST(write(fd, fresh(0, 5 * CONTENT_RECORD), 5 * CONTENT_RECORD) > 0);
    if (child == 0)
        exit(0);
    MUST(waitpid(child, &status, 0) == child && status == 0);
}

static void write_cut(int fd)
{
    put(fd, 0, SIZE);
    MUST(fsync(fd) == 0 && ftruncate(fd, SIZE / 2 + 777) == 0);
    MUST(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 5000,
                   4 * 4096 - 5000) == 0);
}

static void write_named(int fd)
{
    MUST(iwrite(fd, fresh(0, PIECE), PIECE, WRITTEN_CLASS) == PIECE);
    MUST(ipwrite(fd, fresh(PIECE, 999), 999, PIECE, WRITTEN_CLASS) == 999);
}

static void read_named(int fd)
{
    MUST(ipread(fd, buffer, 999, PIECE, READ_CLASS) == 999);
    MUST(iread(fd, buffer, PIECE, READ_CLASS) == PIECE);
}

/* ---- Mappings ---- */

static char *map(int fd, int protection)
{
    char *memory = mmap(NULL, ODD_SIZE, protection, MAP_SHARED, fd, 0);

    MUST(memory != MAP_FAILED);
    return memory;
}

static void write_mapped(int fd)
{
    MUST(ftruncate(fd, ODD_SIZE) == 0);
    char *memory = map(fd, PROT_READ | PROT_WRITE);

    content_fill(memory, ODD_SIZE, 0, name, random());
    MUST(msync(memory, ODD_SIZE, MS_SYNC) == 0);
    content_fill(memory + 5000, 9000, 5000, name, random());
    MUST(fsync(fd) == 0);
    /* These stay dirty after the program has ended. */
    content_fill(memory + 70000, 9000, 70000, name, random());
}

static void read_mapped(int fd)
{
    volatile char *memory = map(fd, PROT_READ);

    for (size_t at = 0; at < ODD_SIZE; at += 4096)
        MUST(memory[at] == CONTENT_MARK[0]);
}

static int in_memory(void)
{
    int fd = memfd_create(name, 0);

    put(fd, 0, SIZE);
    return fd;
}

/* From a buffer whose pages come only as the kernel copies them. */
static void write_absent(int fd)
{
    MUST(write(fd, map(in_memory(), PROT_READ), ODD_SIZE) == ODD_SIZE);
}

/* ---- Copies within the kernel ---- */

static void write_sent(int fd)
{
    off_t offset = 1000;

    put(fd, 0, 1000);
    MUST(lseek(fd, 1000, SEEK_SET) == 1000);
    MUST(sendfile(fd, in_memory(), &offset, PIECE) == PIECE);
}

static void read_sent(int fd)
{
    MUST(sendfile(open("/dev/null", O_WRONLY), fd, NULL, PIECE) == PIECE);
}

static void write_spliced(int fd)
{
    int ends[2];

    MUST(pipe(ends) == 0 && write(ends[1], fresh(0, 9999), 9999) == 9999);
    MUST(splice(ends[0], NULL, fd, NULL, SIZE, 0) == 9999);
}

/* ---- Asynchronous I/O ---- */

/* Buffered pieces share chunks. */
static size_t piece_for(int fd)
{
    return fcntl(fd, F_GETFL) & O_DIRECT ? PIECE : PIECE - 100;
}

static void use_aio(int fd, bool is_write)
{
    size_t piece = piece_for(fd);
    aio_context_t context = 0;
    struct iocb blocks[PIECES], *list[PIECES];
    struct iovec halves[PIECES][2];
    struct io_event events[PIECES];

    for (int i = 0; i < PIECES; i++) {
        char *data = fresh(i * piece, piece);
        halves[i][0] = (struct iovec){data, 512};
        halves[i][1] = (struct iovec){data + 512, piece - 512};
        blocks[i] = (struct iocb){
            .aio_lio_opcode =
                (i % 2 ? IOCB_CMD_PREADV : IOCB_CMD_PREAD) + is_write,
            .aio_fildes = fd,
            .aio_buf = i % 2 ? (uintptr_t)halves[i] : (uintptr_t)data,
            .aio_nbytes = i % 2 ? 2 : piece,
            .aio_offset = i * piece,
        };
        list[i] = &blocks[i];
    }
    MUST(syscall(SYS_io_setup, PIECES, &context) == 0);
    MUST(syscall(SYS_io_submit, context, PIECES, list) == PIECES);
    MUST(syscall(SYS_io_getevents, context, PIECES, PIECES, events, NULL) ==
         PIECES);
    for (int i = 0; i < PIECES; i++)
        MUST(events[i].res == (int64_t)piece);
}

static void *map_ring(int ring, size_t length, off_t which)
{
    void *memory =
        mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, ring, which);

    MUST(memory != MAP_FAILED);
    return memory;
}

static void use_uring(int fd, bool is_write)
{
    size_t piece = piece_for(fd);
    struct io_uring_params layout = {0};
    int ring = syscall(SYS_io_uring_setup, PIECES, &layout);
    struct iovec vectors[PIECES];

    MUST(ring >= 0);
    MUST(syscall(SYS_io_uring_register, ring, IORING_REGISTER_FILES, &fd, 1) ==
         0);
    char *shared = map_ring(ring, 4096, IORING_OFF_SQ_RING);
    struct io_uring_sqe *requests = map_ring(ring, 4096, IORING_OFF_SQES);
    for (int i = 0; i < PIECES; i++) {
        int plain = is_write ? IORING_OP_WRITE : IORING_OP_READ;
        int vectored = is_write ? IORING_OP_WRITEV : IORING_OP_READV;
        vectors[i] = (struct iovec){fresh(i * piece, piece), piece};
        requests[i] = (struct io_uring_sqe){
            .opcode = i % 2 ? vectored : plain,
            .flags = i % 3 ? 0 : IOSQE_FIXED_FILE,
            .fd = i % 3 ? fd : 0,
            .off = i * piece,
            .addr = (uintptr_t)(i % 2 ? &vectors[i] : vectors[i].iov_base),
            .len = i % 2 ? 1 : piece,
            .user_data = i,
        };
        ((uint32_t *)(shared + layout.sq_off.array))[i] = PIECES - 1 - i;
    }
    *(uint32_t *)(shared + layout.sq_off.tail) = PIECES;
    MUST(syscall(SYS_io_uring_enter, ring, PIECES, PIECES,
                 IORING_ENTER_GETEVENTS, NULL, 0) == PIECES);
    struct io_uring_cqe *results = (void *)(shared + layout.cq_off.cqes);
    for (int i = 0; i < PIECES; i++)
        MUST(results[i].res == (int)piece);
}

static void write_aio(int fd)
{
    use_aio(fd, true);
}

static void read_aio(int fd)
{
    use_aio(fd, false);
}

static void write_uring(int fd)
{
    use_uring(fd, true);
}

static void read_uring(int fd)
{
    use_uring(fd, false);
}

static const struct way {
    const char *name;
    int flags;
    void (*write)(int fd), (*read)(int fd);
} ways[] = {
    {"small", O_APPEND, write_small, read_small},
    {"synchronous", O_APPEND | O_SYNC, write_small, read_whole},
    {"misaligned", 0, write_misaligned, read_misaligned},
    {"vectored", 0, write_vectored, read_vectored},
    {"direct", O_DIRECT, write_direct, read_whole},
    {"shared", O_APPEND, write_shared, read_whole},
    {"cut", 0, write_cut, read_whole},
    {"named", 0, write_named, read_named},
    {"mapped", 0, write_mapped, read_mapped},
    {"absent", 0, write_absent, read_whole},
    {"sent", 0, write_sent, read_sent},
    {"spliced", 0, write_spliced, read_whole},
    {"aio", 0, write_aio, read_aio},
    {"aio-direct", O_DIRECT, write_aio, read_aio},
    {"uring", 0, write_uring, read_uring},
    {"uring-direct", O_DIRECT, write_uring, read_uring},
    {0},
};

static void make(size_t size)
{
    char *data = malloc(size);
    int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0600);

    MUST(data && fd >= 0);
    content_fill(data, size, 0, name, getpid());
    MUST(write(fd, data, size) == (ssize_t)size);
    free(data);
}

int main(int count, char **arguments)
{
    MUST(count > 2);
    if (!strcmp(arguments[1], "make")) {
        MUST(count == 4);
        name = arguments[2];
        make(atol(arguments[3]));
        return 0;
    }
    bool is_write = !strcmp(arguments[1], "write");
    srandom(is_write);
    for (int i = 2; i < count; i++) {
        const struct way *way = ways;

        name = arguments[i];
        while (way->name && strcmp(way->name, name))
            way++;
        MUST(way->name);
        int fd =
            open(name, way->flags | (is_write ? O_RDWR | O_CREAT : 0), 0600);
        MUST(fd >= 0);
        (is_write ? way->write : way->read)(fd);
        MUST(close(fd) == 0);
    }
    return 0;
}
