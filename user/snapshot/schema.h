/*
 * The saved form of a snapshot, as data. The same tables write JSON and CSV, read JSON, and add
 * snapshots up, so that no number can be saved and not read back.
 */
#pragma once

#include <stdbool.h>

#include "base/array.h"

#define SCHEMA_VERSION 1
#define FIELD_NUMBER_MAX 48

enum field_type {
	FIELD_NUMBER,	 /* uint64_t */
	FIELD_ID,	 /* 32 bits */
	FIELD_FLAG,	 /* bool */
	FIELD_TEXT,	 /* interned in a snapshot */
	FIELD_TABLE,	 /* uint64_t, by name */
	FIELD_FRACTION,	 /* double; OR_NULL if negative */
	FIELD_HISTOGRAM, /* a pointer, or NULL */
	FIELD_OBJECT, /* members of the same record; `offset` is of a pointer that decides null */
	FIELD_LIST,   /* an ARRAY of records */
};

enum field_trait {
	OR_NULL = 1, /* null stands for 0 or NULL; an object is null if its pointer is */
	ADDED = 2,   /* some released reports lack it: it is then null if it can be, or else 0 */
	SUM = 4,     /* merging adds it up */
	NULL_IF = 8, /* null stands for its flag being set; a sum with a null in it is null */
	NULL_UNLESS = 16, /* null stands for its flag being clear */
	MOST = 32,	  /* merging keeps the largest number, or any flag that is set */
};

/* A table of fields ends in one without a name. A list of plain values has one field, named "". */
struct field {
	const char *name;
	enum field_type type;
	size_t offset;
	unsigned int traits;
	const struct field *members;
	size_t size; /* of a list's records */
	size_t flag; /* the offset of the bool for NULL_IF or NULL_UNLESS */
};

/* Shorthands for tables of fields. RECORD must be defined as the struct that they describe. */
#define AT(member) offsetof(RECORD, member)
#define LIST(member, traits, members)                                                              \
	FIELD_LIST, AT(member), traits, members, sizeof(typeof(*((RECORD *)0)->member.items))
/* clang-format off */
#define NAME_OF_ROW                                            \
	{ "name", FIELD_TEXT, AT(row.name) },                  \
	{ "pipeline", FIELD_TEXT, AT(row.pipeline), OR_NULL }, \
	{ "table", FIELD_TABLE, AT(row.table) }
/* clang-format on */

extern const struct field schema[];	       /* of an execprof_snapshot */
extern const struct field schema_row[];	       /* of a snapshot_row */
extern const struct field schema_function[];   /* of an execprof_function */
extern const struct field schema_branch[];     /* of a branch */
extern const struct field schema_generation[]; /* of a snapshot_generation */
extern const char *const schema_tables[];      /* the name of each table */

static inline void *field__in(const struct field *field, const void *record)
{
	return (char *)record + field->offset;
}

static inline bool field__is_text(const struct field *field)
{
	return field->type == FIELD_TEXT || field->type == FIELD_TABLE;
}

bool field__is_null(const struct field *field, const void *record);
/* Formats a plain value that is not null, without quotes. `number` is scratch space. */
const char *field__spell(const struct field *field, const void *record,
			 char number[FIELD_NUMBER_MAX]);
/* The list that lies at this offset in a snapshot. */
const struct field *schema__list(size_t offset);
/* Merges the SUM and MOST fields, those in objects too. */
void schema__add(const struct field *fields, void *sum, const void *part);
