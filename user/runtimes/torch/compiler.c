#include "runtimes/torch/compiler.h"

#include <string.h>

#include "base/clock.h"

#define CLOCKS_APART_NS (NS_PER_MS / 2)

static void describe(const struct span *span, uint64_t end_ns, struct compile_key *key,
		     void *context)
{
	struct compiler *compiler = context;
	const uint64_t offset_ns = clock__read(CLOCK_REALTIME) - clock__now();
	struct dynamo_record record;

	if (span->underway || !dynamo__recall(&compiler->dynamo, compiler->py,
					      span->begin_ns + offset_ns - CLOCKS_APART_NS,
					      end_ns + offset_ns, &record))
		return;
	key->kind = record.failed      ? COMPILE_FAILED
		    : record.recompile ? COMPILE_AGAIN
				       : COMPILE_FIRST;
	snprintf(key->reason, sizeof(key->reason), "%s", record.reason);
}

void compiler__init(struct compiler *compiler, struct collector *collector,
		    const struct py_runtime *py)
{
	*compiler = (struct compiler){ &collector->stats, py };
	collector->compiles.describe = describe;
	collector->compiles.context = compiler;
}

struct label *compiler__label(struct compiler *compiler, uint64_t code)
{
	char text[sizeof(COMPILE_PREFIX) + PY_NAME_MAX];
	struct py_function_name name;
	struct label *label;

	snprintf(text, sizeof(text), COMPILE_PREFIX "%s",
		 py_code__qualname(compiler->py, code, &name) ? name.qualname : "?");
	label = stats__label(compiler->stats, LABEL_METHOD, text);
	if (label)
		label->interpreted = label->compiles = true;
	if (compiler->late)
		label__mark(label, COVERAGE_LATE);
	compiler->dynamo.seen = true;
	return label;
}

void compiler__mark_late(struct compiler *compiler)
{
	if (!dynamo__has_compiled(compiler->py))
		return;
	compiler->late = true;
	map__for_each(struct label, label, &compiler->stats->labels) {
		if (label->compiles)
			label__mark(label, COVERAGE_LATE);
	}
	stats__note(
		compiler->stats,
		"torch.compile was at work before it could be watched, so its first compiles may be missing, and the calls that they stalled pass for steady");
}
