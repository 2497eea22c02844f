/*
 * The large variables that all programs share. The linker would keep room for a weak one once for
 * each file that includes it, and every traced process would pay for that in kernel memory.
 */
#include "x86.bpf.h"
#include "protocol.h"

struct py_shared py;
struct hit_counts hit_buckets[HIT_BUCKETS];
__u8 lost_subjects[LOSS_SLOTS];
