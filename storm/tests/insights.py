"""What a relay with ``insight`` and ``cache`` might have counted."""

from storm.rpc import box

MIB = 1 << 20

TRAFFIC = box.Traffic(
    coverage='full',
    classes=(
        box.ClassTraffic(
            io_class=0, read_bytes=900 * MIB, written_bytes=80 * MIB
        ),
        box.ClassTraffic(io_class=4, read_bytes=40 * MIB, written_bytes=MIB),
        box.ClassTraffic(
            io_class=5, read_bytes=64 * MIB, written_bytes=12 * MIB
        ),
    ),
    journal_bytes=8 * MIB,
    provisional_bytes=2 * MIB,
    lifetimes=(
        box.Lifetime(from_ms=200, to_ms=500, overwritten=3 * MIB),
        box.Lifetime(
            from_ms=30000, to_ms=35000, truncated=MIB, deleted=76 * MIB
        ),
    ),
    live_bytes=3 * MIB,
)
CACHE = box.CacheUse(
    size=256 * MIB,
    held_bytes=200 * MIB,
    hits=30000,
    misses=10000,
    prefetched=5000,
    prefetch_hits=4000,
    evicted=700,
    classes=(
        box.ClassUse(
            io_class=0, hits=12000, misses=9000, held_bytes=150 * MIB
        ),
        box.ClassUse(io_class=4, held_bytes=MIB),
        box.ClassUse(io_class=5, hits=18000, misses=1000, held_bytes=49 * MIB),
    ),
    shares=(
        box.ShareUse(share='map', percent=25),
        box.ShareUse(share='base', percent=50),
        box.ShareUse(
            share='active',
            percent=25,
            hits=30000,
            misses=10000,
            held_bytes=200 * MIB,
        ),
    ),
    log='dirty',
    log_size=1023 * MIB,
    log_used=5 * MIB,
)
REPORT = box.Insight(age_ms=600_000, traffic=TRAFFIC, cache=CACHE)
