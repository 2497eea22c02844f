/* Everything that the BPF programs and user space must agree on. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#include "py_layout.h"

#define RING_BYTES (8 << 20)
#define KEY_MARK_SHIFT 48 /* a tracer's number lies above the address in a key of a shared map */

/* --- Set by user space --- */

/* How the kernel gets past a hit, which is what decides its cost. */
enum hit_kind {
	HIT_EMULATED,
	HIT_STEPPED,
	HIT_RETURN,
	HIT_WATCHED,
	HIT_KINDS,
};

/* What a program adds to the cost of a hit. */
enum hit_work {
	WORK_EVENT,
	WORK_HANDLER, /* in the interpreter's loop, where most calls are of no interest */
	WORK_INSTANCE,
	WORK_KINDS,
};

struct control {
	/* The target, as its own PID namespace knows it. Events carry that namespace's ids. */
	__u64 pidns_dev;
	__u64 pidns_ino;
	__u32 pid;
	__u32 ignored_tid; /* our reader, if the target is our own process */
	__u32 spooler_tid; /* the same for the thread of attach/ring.h */
	bool enabled;
	bool probes_calls;     /* Python's are counted by probes, and not by watchpoints */
	bool await_exec;       /* the target is a fork of ours until it calls exec */
	__s64 clock_offset_ns; /* of the time namespace that user space is in */
	__u32 hit_ns[HIT_KINDS];
	__u32 work_ns[WORK_KINDS];
};

/* What a probe site tells its program: the attach cookie. */
union cookie {
	__u64 raw;
	struct {
		__u8 hit_kind;
		__u8 steps;    /* 1 << EVENT_PY_x for those that it announces; 0 in an error path */
		__u8 reg;      /* byte offset in pt_regs of the register that holds the argument */
		bool indirect; /* the argument is in memory, at that register plus `offset` */
		__s16 offset;
		__s16 addend; /* then added to it */
	} py;
	struct {
		__u8 hit_kind;
		__s8 condition; /* of the jump that an exit's probe is on; see condition__holds() */
		__u16 depth;	/* how far the stack has grown since the entry */
	} instance;
	struct {
		__u8 hit_kind;
		__u8 signature; /* of a CUDA entry point: its index in cuda_signatures; else 0 */
		__u8 entries;	/* how many calls begin here */
		__u8 reading;	/* see runtimes.h */
		__u32 site;
	} native;
};

/* What is read at the entry of a CUDA call. */
enum cuda_value {
	CUDA_STREAM,
	CUDA_SUBJECT, /* an event, a context or a device */
	CUDA_SIZE,
	CUDA_HEIGHT,
	CUDA_DEPTH,
	CUDA_KIND, /* of a copy */
	CUDA_FROM, /* or else the kinds of its memory */
	CUDA_TO,
	CUDA_COUNT,  /* of the copies in a batch */
	CUDA_RESULT, /* where a look-up puts a kernel's handle */
	CUDA_NAME,
	CUDA_FUNCTION, /* this and the next two are only of launches */
	CUDA_GRID,
	CUDA_BLOCK,
	CUDA_VALUES,
};

struct cuda_source {
	__u8 word;     /* of the arguments, from 1; 0 if the call has no such value */
	bool indirect; /* that points to a structure, which has the value at `offset` */
	__u8 offset;
};

struct cuda_signature {
	struct cuda_source sources[CUDA_VALUES];
	__u8 stride; /* of a batch: from the size of one copy to that of the next */
	bool is_launch;
	bool is_lookup;
	bool has_caller;
};

#define CUDA_SIGNATURES 256

/*
 * User space answers each py_code_event by storing PY_VERDICT(serial, verdict) in slot
 * serial % PY_VERDICT_SLOTS. A serial is never reused, so an answer that comes after its code
 * object has died cannot silence the next one at that address.
 */
enum py_verdict {
	PY_UNANSWERED, /* report it, and take one of request_names for a request */
	PY_REPORT,
	PY_REPORT_AT_ONCE, /* it runs on a pipeline: wake user space, which has objects to read */
	PY_MUTE,	   /* unless a pipeline calls it directly */
};

#define PY_VERDICT_SLOTS (1 << 15)
#define PY_VERDICT(serial, verdict) ((__u64)(serial) << 32 | (verdict))

#define WATCH_REGISTERS 4

/* A code object whose reference count is watched, in every thread. */
struct watched_code {
	__u64 address;
	__u32 references; /* as of the latest hit; 0 if unknown */
	bool wakes;	  /* user space, when a call begins */
	bool freed;
	__u64 hits;
};

/* Whether an event of an instance wakes user space, by a hash of its type. */
enum type_urgency {
	TYPE_UNSEEN, /* once */
	TYPE_QUIET,
	TYPE_URGENT, /* at each call: it is a pipeline */
};

#define TYPE_SLOTS (1 << 14)
#define TYPE_SLOT(type) ((type)*0x9e3779b97f4a7c15ULL >> 50)

/* The start of a name, in the form that BPF compares. */
struct name_prefix {
	__u64 start; /* its first bytes, with its NUL if that fits */
	__u64 mask;
};

#define AWAITED_NAMES 8

#define ARGUMENT_PLACES 16

/* One of a frame's locals. */
struct frame_slot {
	__u16 index;
	bool is_cell;
	bool exists;
};

#define ATTRIBUTE_DEPTH 2
#define ARGUMENT_ITEMS_MAX 1024

/* A text's hash starts as its length, and takes in its bytes a word at a time. */
static inline __u64 hash_word(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

struct attribute_name {
	__u64 hash;
	__u32 length; /* 0 if there is none */
	__u32 index;  /* among the keys, where BPF last found it */
};

/* Where the calls of one function have the argument that a preset names. */
struct argument_place {
	__u64 code;
	struct frame_slot parameter;
	struct frame_slot keywords; /* the dict of **kwargs, which may have it by one of `names` */
	struct name_prefix names[AWAITED_NAMES];
	/* The attributes that lead from the argument to its size, and then those to its id. */
	struct attribute_name attributes[2 * ATTRIBUTE_DEPTH];
};

/* Whether the calls of a type's instances send their first argument. */
enum argument_answer {
	ARGUMENT_UNANSWERED, /* they do */
	ARGUMENT_WANTED,
	ARGUMENT_UNWANTED,
};

/* What the Python programs and user space tell each other, apart from events. */
struct py_shared {
	struct py_probe_layout layout;
	bool wants_callees; /* of pipelines */
	bool jit_ran;

	/* The list of thread states. This is set even where Python's calls are not traced. */
	struct {
		__u64 interpreter; /* where the pointer to it is; 0 if there is no Python */
		__u16 first, next, id;
	} threads;

	__u64 gil_holder; /* where the state of the GIL's holder is named; 0 if unknown */
	__u64 collecting; /* where it says that it is collecting garbage; 0 if unknown */
	__u64 stopper;	  /* without a GIL, where the thread that has stopped all others is named */
	__u64 copying_ns; /* the CPU time in instructions that copy or fill a block, by samples */
	__u64 code_type;
	__u64 function_type;
	__u64 epoch;		 /* a change of it has all code objects introduced again */
	bool has_older_requests; /* that began before the attach, and end unannounced */
	bool is_watching;
	struct name_prefix awaited[AWAITED_NAMES];	 /* a definition of one makes an event */
	struct name_prefix request_names[AWAITED_NAMES]; /* the methods that requests call */
	struct watched_code watched[WATCH_REGISTERS];
	__u64 watch_hits;

	struct argument_place arguments[ARGUMENT_PLACES];
	__u8 type_arguments[TYPE_SLOTS];
	__u8 type_urgencies[TYPE_SLOTS];
	__u64 verdicts[PY_VERDICT_SLOTS];
};

/* --- Sent by BPF --- */

/*
 * The hits of the threads whose ids fall in this bucket, on a cache line of their own. Adding
 * atomically would show in the cost of a launch, and they seldom share one.
 */
struct hit_counts {
	__u64 hits;
	__u64 cost_ns;
	__u64 interpreter_ns; /* the part that probes in the interpreter cost */
	__u32 waiters;	      /* how many of those threads have waits to report */
} __attribute__((aligned(64)));

#define HIT_BUCKETS 1024

/* Where an event is from, as a bit. */
enum source {
	SOURCE_PYTHON = 1,
	SOURCE_NATIVE = 2,
};

/* What could not be read or sent. */
struct losses {
	__u64 events;
	__u64 calls;   /* whose beginnings were among those */
	__u32 unknown; /* the sources that have lost an event without knowing whose it was */
};

/* The other losses set a byte for their subject, so that only its rows need be marked. */
#define LOSS_SLOTS 4096
#define LOSS_UNKNOWN LOSS_SLOTS
#define LOSS_OF_RETURN 0 /* which touches only the thread's open calls */
#define LOSS_OF_INSTANCE 1
#define LOSS_OF_CODE(serial) (2 + (serial) % (LOSS_SLOTS / 2 - 2))
#define LOSS_OF_SITE(site) (LOSS_SLOTS / 2 + (site) % (LOSS_SLOTS / 2))

enum event_type {
	/* The steps in the life of a Python frame. */
	EVENT_PY_ENTER,
	EVENT_PY_RESUME,
	EVENT_PY_SUSPEND,
	EVENT_PY_RETURN,
	EVENT_PY_RAISE,
	EVENT_PY_CLOSE, /* of a suspended generator, which will not run again */

	EVENT_PY_CODE,
	EVENT_PY_CODE_FREED,
	EVENT_PY_DEFINITION,
	EVENT_PY_GREENLET,
	EVENT_PY_ARGUMENT,

	/* What the probes on instances see. instance.bpf.c explains them. */
	EVENT_INSTANCE_CALL,
	EVENT_INSTANCE_RETURN,
	EVENT_INSTANCE_CHANGE,

	/* What watchpoints see. watch.bpf.c explains them. */
	EVENT_WATCH_PUSH,
	EVENT_WATCH_POP,
	EVENT_WATCH_RELEASE,
	EVENT_WATCH_SLOT,
	EVENT_WATCH_STRAY,
	EVENT_WATCH_NAME,

	EVENT_WAITS, /* see waits.bpf.c */

	EVENT_NATIVE,
	/* The types from here on go to the runtimes. */
	EVENT_PROFILE, /* of Halide */
	EVENT_BATCH,   /* of llama.cpp */
	EVENT_CUDA_KERNEL,
};

struct event {
	__u64 time_ns; /* CLOCK_MONOTONIC */
	__u64 cost_ns; /* of this thread's hits so far */
	__u32 tid;
	__u16 image; /* changes at each exec */
	__u8 type;
	__u8 after_gap; /* the sources that this thread lost events of since its previous one */
};

#define CPU_SAMPLE_NS 2500000 /* of a thread's processor time */

enum wait_kind {
	WAIT_RUNQUEUE,
	WAIT_GIL,
	WAIT_GC, /* on a processor, but not at its own work */
	WAIT_BLOCKED,
	WAIT_KINDS,
};

/* The thread that held the GIL. */
struct gil_holder {
	__u64 thread; /* its id, as the interpreter has it */
	__u64 code;   /* of its innermost frame */
	__u64 is_collecting;
};

/* How a thread has waited since its previous event. */
struct waits_event {
	struct event head;
	__u64 ns[WAIT_KINDS];
	struct gil_holder holder; /* for most of the wait for the GIL */
};

#define NATIVE_SITE_RETURN (~0U) /* all return probes are one site */

struct native_event {
	struct event head;
	__u64 sp;
	__u32 site;
	__u32 flags;	/* the processor's, which tell whether a conditional jump is taken */
	__u32 delay_us; /* the thread's time so far as ready to run, and without a processor */
	__u32 turns;	/* how often it has got one */
	__u64 value;	/* at an exit, the result */
};

#include "runtimes.h"

#define CUDA_CALLER_DEPTH 8

struct py_place {
	__u64 code;
	__s32 position;
	__u32 stamp;
};

/* The arguments of a launch, as they lie. */
struct cuda_launch {
	__u64 registers[6];
	__u64 rest[5]; /* those on the stack, or the structure that the first points to */
};

/* The entry of a CUDA call. A launch's record ends after returns[0] if that is 0. */
struct cuda_event {
	struct native_event call;
	union {
		__u64 values[CUDA_FUNCTION];
		struct cuda_launch launch;
	};
	/* Both innermost first, and then zeros. A launch has no frames. */
	__u64 returns[CUDA_CALLER_DEPTH];
	struct py_place frames[CUDA_CALLER_DEPTH];
};

/* A kernel has been looked up by its name. */
struct cuda_kernel_event {
	struct event head;
	__u64 handle;
	char name[2048];
};

#define PY_ALIAS_MAX 32
#define PY_MODULE_MAX 128
#define PY_QUALNAME_MAX 256
#define PY_HANDLERS_MAX 512

/* A step of a frame, or EVENT_PY_CODE_FREED. The record ends after the last field that applies. */
struct py_event {
	struct event head;
	__u64 frame;
	__u32 code;	/* the code object's serial */
	__s32 position; /* index of the current instruction */

	/*
	 * EVENT_PY_ENTER. All that one frame calls directly has the same place: the address that
	 * their frames get, or on 3.10 that frame's own.
	 */
	__u64 place;
	__u64 callees_place;
	__u64 code_address;
	/* The first argument, and its type. 0 where there is none. */
	__u64 self;
	__u64 self_type;
	__u32 self_type_version;

	__u64 function;	 /* 0 if unknown */
	__u64 innermost; /* see PY_CLOSURE_DEPTH */

	char alias[PY_ALIAS_MAX]; /* of a wrapper: the name that functools.wraps gave it */
};

/* The thread's events from here on are of another greenlet. */
struct greenlet_event {
	struct event head;
	__u64 greenlet; /* the first chunk of its data stack */
};

#define ARGUMENT_BODY_WORDS 3
#define TENSOR_WORDS 17

/* An argument of the call whose event comes next, or that a watchpoint has seen begin. */
struct argument_event {
	struct event head;
	__u64 key;	 /* the frame; or of an instance's call, the stack pointer plus 1 */
	__u64 code;	 /* 0 for an instance's call */
	__u64 self_type; /* of an instance's call */
	__u64 object;
	__u64 type;
	/* Where the place has an id: its hash, and which of the argument's items this is. */
	__u64 id;
	__u32 item, items;
	__u64 body[ARGUMENT_BODY_WORDS]; /* what follows its type; a length comes first */
	__u64 shape[TENSOR_WORDS]; /* an ndarray's extents, or the part of a TensorImpl with its own
				    */
};

/* A module or a class body binds one of the awaited names. */
struct definition_event {
	struct event head;
	__u32 awaited;		    /* a bit for each that it may be */
	char module[PY_MODULE_MAX]; /* empty if unknown */
};

/* A call of an instance, its end, or a change to it. The record of an end stops before `self`. */
struct instance_event {
	struct event head;
	__u64 sp;	 /* as of the call's entry */
	__u64 caller;	 /* the Python frame; 0 if unknown, like the next */
	__u64 stack_top; /* of the data stack, where the call's first frame goes */
	__u32 flags;	 /* of an end: it is one only if these meet the condition */
	__s32 condition;

	__u64 self;
	__u64 type;
	__u32 type_version;
	bool is_rewired;   /* of a change: the attribute is deleted, or its value is callable */
	__u64 caller_code; /* of a call, whose record ends here */
	__u64 value;	   /* of a change */
	__u64 value_type;
};

struct watch_event {
	struct py_event call; /* with a code of 0 where the frame does not tell */
	__u64 ip;	      /* the instruction after the one that was caught */
	__u64 thread_state;
	__u64 caller_code;
	__s32 caller_position;
	bool unreadable; /* the frame leads nowhere: it is stale, or a page is away */
};

/*
 * Introduces a code object before its first step, and again before its first as a pipeline's direct
 * callee. It carries copies, because the object or the whole process may be gone by the time user
 * space looks. A name that BPF could not copy (too long, or paged out) has a width of 0.
 */
struct py_code_event {
	struct event head;
	__u64 address;
	__u64 globals;
	__u32 serial;
	__u32 flags;
	bool wrapper; /* its function goes by another name, as a decorator's wrapper does */
	bool callee;
	bool has_handlers;
	__u8 module_width, qualname_width; /* of a character, in bytes */
	__u16 handlers_size;
	char module[PY_MODULE_MAX];
	char qualname[PY_QUALNAME_MAX];
	__u8 handlers[PY_HANDLERS_MAX];
};
