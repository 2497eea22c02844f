/* What the probes in native runtimes read and send. Include it through protocol.h. */
#pragma once

/* What a probe in one of them reads, beside what every native probe sends. */
enum reading {
	READ_NOTHING,

	/* executorch.bpf.c */
	READ_METHOD,	    /* an executorch_event with the method's name */
	READ_INSTRUCTION,   /* only notes which Method the thread runs */
	READ_OPERATOR,	    /* an executorch_event, if that is a kernel's or a delegate's */
	READ_KEPT_OPERATOR, /* the same, in a file that has a READ_LOAD */
	READ_OPERATOR_END,  /* these two copy tensors */
	READ_METHOD_END,
	READ_LOAD, /* a method is being loaded, so the names that BPF has kept may be stale */
	READ_XNNPACK_OPERATOR, /* an xnnpack_event */

	/* halide.bpf.c */
	READ_SECOND_ARGUMENT, /* as the event's value */
	READ_PROFILE,	      /* a profile_event for each pipeline and Func */
	READ_JIT_PROFILE,
	READ_PROFILED_RUN, /* the same, for the pipeline whose run is ending */

	/* llama.bpf.h */
	READ_ARGUMENTS,	       /* an arguments_event */
	READ_BATCH_BY_POINTER, /* and then batch_events, of the first argument */
	READ_BATCH_BY_VALUE,   /* or of the one on the stack */
};

/* --- ExecuTorch --- */

/* Texts are cut to fit, and end in a NUL. */
struct instruction_name {
	__u32 chain;
	__u32 position;
	bool is_delegate;
	char method[47];
	char name[80]; /* of the operator, or the delegate's backend */
	char overload[32];
};

struct executorch_event {
	struct native_event call;
	__u64 plan; /* the address of the method in its program */
	struct instruction_name what;
};

#define XNNPACK_OPERATOR_BYTES 256

struct xnnpack_event {
	struct native_event call; /* its value is the operator's index in its delegate */
	__u8 op[XNNPACK_OPERATOR_BYTES];
};

#define DUMP_PAGE_BYTES 4096
#define DUMP_PAGES (1 << 16)
/* Operators leave room, so that all of them get a header and the method's outputs their data. */
#define DUMP_PAGES_FOR_OPERATORS (DUMP_PAGES / 4 * 3)
#define DUMP_PAGES_FOR_HEADERS (DUMP_PAGES / 16 * 13)
#define DUMP_TENSOR_BYTES_MAX (64 << 20)
#define DUMP_TYPES 32
#define TENSOR_DIMENSIONS_MAX 16

/* It has a page of the dump to itself. What was copied of its data is in the pages that follow. */
struct dumped_tensor {
	struct instruction_name maker;
	bool is_output; /* of the method; `maker` then only names that */
	__u32 run;	/* the same for the tensors of one call */
	__u32 index;	/* among the outputs, of a method */
	__u32 type;	/* a ScalarType */
	__u64 address;
	__u64 dimensions;
	__u64 elements;
	__u64 copied; /* bytes */
	__s32 sizes[TENSOR_DIMENSIONS_MAX];
	__s32 strides[TENSOR_DIMENSIONS_MAX];
};

enum dump_state {
	DUMP_OFF,
	DUMP_WAITING,
	DUMP_RUNNING,
	DUMP_DONE,
};

struct dump {
	/* Set by user space, the state last. */
	__u64 limit; /* bytes of one tensor */
	__u8 item_bytes[DUMP_TYPES];
	__u64 state;

	__u32 pages;	/* that are filled */
	__u32 left_out; /* tensors */

	/* The execution, and its operator. Each is known by its stack pointer. */
	__u32 tid;
	__u32 highest_value;
	__u64 method;
	__u64 method_sp;
	__u64 value_bytes;
	__u64 operator_sp; /* 0 between operators */
	__u64 arguments;
	struct dumped_tensor next;
};

/* --- Halide --- */

#define PROFILE_NAME_MAX 96
#define PROFILE_PIPELINES_MAX 256
#define PROFILE_FUNCS_MAX 1024

/* What Halide's own profiler has of a Func or, with no name, of its pipeline. */
struct profile_record {
	char pipeline[PROFILE_NAME_MAX];
	char func[PROFILE_NAME_MAX];
	__u64 runs;
	__u64 time_ns;
	__u64 memory_total;
	__u64 num_allocs;
	__u64 threads_sum; /* of the active threads at each sample */
	__u64 threads_samples;
	struct profile_peaks {
		__u64 memory;
		__u64 stack;
	} peaks;
};

/* With an empty pipeline's name, it says that some figures could not be read. */
struct profile_event {
	struct event head;
	struct profile_record record;
	bool is_run; /* a run is ending, and is not in the record yet; or else a reset is next */
	struct profile_peaks run;
};

/* --- llama.cpp --- */

struct arguments_event {
	struct native_event call;
	__u64 arguments[3];
};

#define POSITION_UNKNOWN (-1)

struct batch_token {
	__s32 position; /* in its sequence */
	__u8 has_logits;
};

/* Tokens that are side by side in a batch, and are of one sequence. */
struct batch_run {
	__u32 index; /* of the first, in the batch */
	__u32 tokens;
	__u32 sequence;
	struct batch_token first, last;
};

/* A batch is sent as its runs, in order. */
struct batch_event {
	struct event head;
	__u32 batch_tokens;
	struct batch_run run;
};
