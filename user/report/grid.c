#include "report/grid.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"

#define HASH_FACTOR 0x100000001b3

void grid__add_columns(struct grid *grid, const struct grid_column *columns)
{
	for (; columns->title; columns++) {
		struct grid_column *column = array__add(&grid->columns);

		grid->incomplete |= !column;
		if (column)
			*column = *columns;
	}
}

static struct cell *add_cell(struct grid *grid)
{
	struct cell *cell = grid->incomplete ? NULL : array__add(&grid->cells);

	grid->incomplete |= !cell;
	return cell;
}

static uint64_t mix(uint64_t hash, const char *text)
{
	for (; text && *text; text++)
		hash = hash * HASH_FACTOR ^ (unsigned char)*text;
	return hash;
}

size_t grid__row(struct grid *grid, size_t parent, const char *key, uint64_t number)
{
	struct grid_row row = { parent, .id = mix(0, grid->title) }, *slot;

	while (grid->cells.count < grid->rows.count * grid->columns.count && add_cell(grid))
		continue;
	slot = grid->incomplete ? NULL : array__add(&grid->rows);
	grid->incomplete |= !slot;
	if (!slot)
		return GRID_NO_PARENT;
	if (parent != GRID_NO_PARENT) {
		row.depth = grid->rows.items[parent].depth + 1;
		row.id = grid->rows.items[parent].id;
	}
	row.id = mix((row.id + 1) * HASH_FACTOR ^ number, key);
	grid->depth = MAX(grid->depth, row.depth);
	*slot = row;
	return grid->rows.count - 1;
}

size_t grid__row_about(struct grid *grid, size_t parent, struct row_name name,
		       const struct snapshot_row *entry)
{
	const size_t row = grid__row(grid, parent, name.name, mix(name.table, name.pipeline));

	if (grid->incomplete || !entry)
		return row;
	grid->rows.items[row].subject = entry;
	if (entry->overdue_ns)
		grid__set_tone(grid, TONE_ALARM);
	else if (!coverage__is_exact(entry->row.coverage))
		grid__set_tone(grid, TONE_INEXACT);
	return row;
}

void grid__row_of_function(struct grid *grid, const struct execprof_function *function)
{
	const size_t row = grid__row(grid, GRID_NO_PARENT, function->name,
				     mix(function->line, function->file));

	if (!grid->incomplete)
		grid->rows.items[row].function = function;
}

void grid__set_tone(struct grid *grid, enum tone tone)
{
	if (!grid->incomplete)
		grid->rows.items[grid->rows.count - 1].tone = tone;
}

static void put(struct grid *grid, double value, const char *text)
{
	struct cell *cell = add_cell(grid);

	if (!cell)
		return;
	*cell = (struct cell){ text && *text ? strdup(text) : NULL, value };
	grid->incomplete |= text && *text && !cell->text;
}

void grid__cell(struct grid *grid, double value, const char *format, ...)
{
	char text[CELL_MAX];
	va_list args;

	va_start(args, format);
	text__vformat(text, sizeof(text), format, args);
	va_end(args);
	put(grid, value, text);
}

void grid__text(struct grid *grid, const char *text)
{
	put(grid, 0, text);
}

void grid__count(struct grid *grid, uint64_t count)
{
	grid__cell(grid, (double)count, "%" PRIu64, count);
}

void grid__coverage(struct grid *grid, const char *coverage)
{
	grid__text(grid, coverage__is_exact(coverage) ? NULL : coverage);
}

const struct cell *grid__at(const struct grid *grid, size_t row, size_t column)
{
	static const struct cell empty;
	const size_t index = row * grid->columns.count + column;

	return index < grid->cells.count ? &grid->cells.items[index] : &empty;
}

const char *grid__shown(const struct grid *grid, size_t row, size_t column)
{
	const char *if_empty = grid->columns.items[column].kind == AS_PICTURE ? "" : "-";

	return grid__at(grid, row, column)->text ?: if_empty;
}

void grid__spell_out(const struct grid *grid, size_t row, size_t first, char *out, size_t size)
{
	out[0] = '\0';
	for (size_t index = first; index < grid->columns.count; index++) {
		const struct grid_column *column = &grid->columns.items[index];
		const char *text = grid__at(grid, row, index)->text;

		if (text && column->kind != AS_PICTURE)
			text__append(out, size, "%s%s %s", out[0] ? ", " : "", column->title, text);
	}
}

void grid__measure(struct grid *grid)
{
	for (size_t index = 0; index < grid->columns.count; index++) {
		struct grid_column *column = &grid->columns.items[index];
		int width = 0;

		for (size_t row = 0; row < grid->rows.count; row++) {
			const char *text = grid__at(grid, row, index)->text;
			const int indent = index ? 0 : GRID_INDENT * grid->rows.items[row].depth;

			if (text)
				width = MAX(width, indent + text__width(text));
		}
		if (width || !column->optional)
			width = MAX(MAX(width, 1), text__width(column->title));
		column->width = width;
	}
}

int grid__find_column(const struct grid *grid, const char *title)
{
	array__for_each(column, &grid->columns) {
		if (column->width && !text__compare(column->title, title))
			return (int)(column - grid->columns.items);
	}
	return -1;
}

void grid__align(struct grid *a, struct grid *b)
{
	array__for_each(column, &a->columns) {
		const int index = column->width ? grid__find_column(b, column->title) : -1;

		if (index >= 0)
			column->width = b->columns.items[index].width =
				MAX(column->width, b->columns.items[index].width);
	}
}

void grid__free(struct grid *grid)
{
	array__for_each(cell, &grid->cells)
		free(cell->text);
	array__free(&grid->cells);
	array__free(&grid->rows);
	array__free(&grid->columns);
	free(grid->title);
}

struct grid_more grid__more(const struct grid *grid)
{
	struct grid_more more;

	snprintf(more.text, sizeof(more.text), "and %zu more%s%s%s", grid->left_out,
		 grid->noun ?: "", grid->noun && grid->left_out > 1 ? "s" : "", grid->why ?: "");
	return more;
}
