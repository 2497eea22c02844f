/*
 * An ExecuTorch program as it lies in the target's memory: a FlatBuffer, and a Method that runs it.
 * What is absent or cannot be read is 0, and so is all that is looked up in that.
 */
#pragma once

#include "native.bpf.h"

/* Offsets in a Method. */
enum {
	METHOD_CHAIN = 0,
	METHOD_POSITION = 8,
	METHOD_PLAN = 40,
	METHOD_VALUES = 64
};

/* The places of fields in the tables of program.fbs. */
enum {
	PLAN_NAME,
	PLAN_VALUES = 2,
	PLAN_INPUTS,
	PLAN_OUTPUTS,
	PLAN_CHAINS,
	PLAN_OPERATORS
};
enum {
	PLAN_DELEGATES = PLAN_OPERATORS + 1,
	CHAIN_INSTRUCTIONS = 2,
	LIST_ITEMS = 0
};
enum {
	UNION_TYPE,
	UNION_VALUE
};
enum {
	CALL_INDEX,
	CALL_ARGUMENTS
};
enum {
	CALLEE_NAME,
	OPERATOR_OVERLOAD
};

/* Values of UNION_TYPE. */
enum {
	INSTRUCTION_KERNEL = 1,
	INSTRUCTION_DELEGATE = 2,
	VALUE_TENSOR = 5,
	VALUE_TENSOR_LIST = 10
};

VERIFIED_ONCE __u64 number_at(__u64 address)
{
	__u32 number;

	return address && READ(number, address) ? number : 0;
}

VERIFIED_ONCE __u64 field_of(__u64 table, __u64 place)
{
	const __u64 offsets = table - (__s32)number_at(table);
	const __u64 at = (2 + place) * sizeof(__u16);
	const __u16 offset = at < (__u16)number_at(offsets) ? number_at(offsets + at - 2) >> 16 : 0;

	return offset ? table + offset : 0;
}

static __always_inline __u64 follow(__u64 reference)
{
	return reference + number_at(reference);
}

/* A table, a vector or a string. */
VERIFIED_ONCE __u64 child_of(__u64 table, __u64 place)
{
	return follow(field_of(table, place));
}

static __always_inline __u64 length_of(__u64 vector)
{
	return number_at(vector);
}

VERIFIED_ONCE __u64 item_of(__u64 vector, __u64 index)
{
	return index < length_of(vector) ? vector + (1 + index) * sizeof(__u32) : 0;
}

static __always_inline __u64 table_in(__u64 table, __u64 place, __u64 index)
{
	return follow(item_of(child_of(table, place), index));
}

static __always_inline __u8 type_of(__u64 table)
{
	return number_at(field_of(table, UNION_TYPE));
}

struct string {
	__u64 address;
	__u64 bytes; /* with its NUL */
};

static __always_inline struct string string_in(__u64 table, __u64 place)
{
	const __u64 string = child_of(table, place);

	return (struct string){ string + sizeof(__u32), string ? length_of(string) + 1 : 0 };
}

/* It is cut to fit. */
static __always_inline void copy_string(char *out, __u32 size, struct string string)
{
	__u64 bytes = string.bytes;

	if (bytes >= size)
		bytes = size - 1;
	barrier_var(bytes); /* or the compiler drops a bound that verifiers need */
	out[0] = out[size - 1] = '\0';
	if (bytes && bytes < size)
		read_target(out, bytes, string.address);
}
