#include "runtimes/cuda/cuda_calls.h"

#include <string.h>

/* The same in the driver and in the runtime. */
#define STREAM_LEGACY 1
#define STREAM_PER_THREAD 2
#define NOT_READY 600

#define THREAD_STREAMS (1ULL << 63) /* no pointer is as high */

uint8_t cuda_entry__index(const struct cuda_entry *entry)
{
	return entry - cuda_entries + 1;
}

void cuda_calls__describe(struct cuda_signature signatures[CUDA_SIGNATURES])
{
	for (const struct cuda_entry *entry = cuda_entries; entry->name; entry++) {
		struct cuda_signature *signature = &signatures[cuda_entry__index(entry)];

		memcpy(signature->sources, entry->sources, sizeof(signature->sources));
		signature->stride = entry->stride;
		signature->is_launch = gpu_verb__launches(entry->verb);
		signature->is_lookup = entry->verb == GPU_LOOK_UP;
		signature->has_caller = gpu_call__may_block(entry->verb, entry->direction);
	}
}

static uint64_t stream_of(uint64_t handle, bool per_thread, uint32_t tid)
{
	if (handle == STREAM_PER_THREAD || (!handle && per_thread))
		return THREAD_STREAMS | tid;
	return handle ?: STREAM_LEGACY;
}

/* A CUmemorytype: 1 is the host, 2 and 3 are on the device, and 4 leaves it to the address. */
static enum gpu_direction direction_between(uint32_t from, uint32_t to)
{
	const bool from_device = from == 2 || from == 3, to_device = to == 2 || to == 3;

	if (from_device && to_device)
		return GPU_ON_DEVICE;
	if (from == 1 && to_device)
		return GPU_TO_DEVICE;
	return from_device && to == 1 ? GPU_TO_HOST : GPU_UNDIRECTED;
}

static enum gpu_direction direction_of(const struct cuda_entry *entry, const __u64 *values)
{
	/* By cudaMemcpyKind. */
	static const enum gpu_direction kinds[] = { GPU_UNDIRECTED, GPU_TO_DEVICE, GPU_TO_HOST,
						    GPU_ON_DEVICE };

	if (entry->sources[CUDA_KIND].word)
		return (uint32_t)values[CUDA_KIND] < ARRAY_SIZE(kinds)
			       ? kinds[(uint32_t)values[CUDA_KIND]]
			       : GPU_UNDIRECTED;
	if (entry->sources[CUDA_FROM].word)
		return direction_between(values[CUDA_FROM], values[CUDA_TO]);
	return entry->direction;
}

/* Where a launch's record has a value. BPF has copied its arguments as they lay. */
static const uint8_t *launch_bytes(const struct cuda_event *event, struct cuda_source source)
{
	if (source.indirect)
		return (const uint8_t *)event->launch.rest + source.offset;
	if (source.word > ARRAY_SIZE(event->launch.registers))
		return (const uint8_t *)&event->launch
			.rest[source.word - 1 - ARRAY_SIZE(event->launch.registers)];
	return (const uint8_t *)&event->launch.registers[source.word - 1];
}

static uint64_t value_of(const struct cuda_entry *entry, const struct cuda_event *event,
			 enum cuda_value value, uint64_t otherwise)
{
	uint64_t word;

	if (!entry->sources[value].word)
		return otherwise;
	if (!gpu_verb__launches(entry->verb))
		return value < ARRAY_SIZE(event->values) ? event->values[value] : otherwise;
	memcpy(&word, launch_bytes(event, entry->sources[value]), sizeof(word));
	return word;
}

/* The product of three dimensions. The driver takes each as an argument, and the others a dim3. */
static uint64_t volume_of(const struct cuda_entry *entry, const struct cuda_event *event,
			  enum cuda_value value)
{
	const struct cuda_source source = entry->sources[value];
	const bool is_dim3 = source.indirect || cuda_entry__is_runtime(entry);
	const uint8_t *bytes = launch_bytes(event, source);
	uint64_t volume = 1;

	for (size_t i = 0; i < 3; i++) {
		uint32_t side;

		memcpy(&side, bytes + i * (is_dim3 ? sizeof(side) : sizeof(uint64_t)),
		       sizeof(side));
		volume *= side;
	}
	return volume;
}

void cuda_calls__read_entry(struct gpu_call *call, const struct cuda_entry *entry, bool per_thread,
			    const struct cuda_event *event)
{
	call->verb = entry->verb;
	call->direction = direction_of(entry, event->values);
	call->entry_point = cuda_entry__index(entry);
	call->tid = event->call.head.tid;
	call->stream = stream_of(value_of(entry, event, CUDA_STREAM, 0), per_thread, call->tid);
	call->subject = value_of(entry, event, CUDA_SUBJECT, 0);
	call->device_by_number = entry->verb == GPU_USE_DEVICE && cuda_entry__is_runtime(entry);
	call->bytes = value_of(entry, event, CUDA_SIZE, 0) *
		      value_of(entry, event, CUDA_HEIGHT, 1) *
		      value_of(entry, event, CUDA_DEPTH, 1);
	call->function = value_of(entry, event, CUDA_FUNCTION, 0);
	call->blocks = call->threads = 0;
	call->name = NULL;
	if (entry->verb == GPU_LAUNCH) {
		call->bytes = (uint32_t)call->bytes;
		call->blocks = volume_of(entry, event, CUDA_GRID);
		call->threads = volume_of(entry, event, CUDA_BLOCK);
	}
	call->begin_ns = event->call.head.time_ns;
	call->outcome = GPU_UNSEEN;
	/* Until its return, these two are the thread's so far. */
	call->delay_ns = 1000ULL * event->call.delay_us;
	call->turns = event->call.turns;
}

void cuda_calls__read_return(struct gpu_call *call, const struct native_event *event)
{
	const uint32_t result = event->value;

	call->outcome = !result ? GPU_SUCCEEDED : result == NOT_READY ? GPU_NOT_READY : GPU_FAILED;
	call->delay_ns = 1000ULL * (uint32_t)(event->delay_us - call->delay_ns / 1000);
	call->turns = event->turns - call->turns;
}
